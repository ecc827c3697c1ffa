<?xml version="1.0" encoding="UTF-8"?>
<!-- The site's navigation, and a class page that begins with the description. Other pages have Doxygen's layout. -->
<doxygenlayout version="2.0">
  <navindex>
    <tab type="mainpage" title="Overview"/>
    <tab type="pages" title="Manual" intro="The manual's pages, in reading order:"/>
    <tab type="namespacelist" title="API by namespace"/>
    <tab type="classlist" title="Classes"/>
    <tab type="concepts"/>
    <tab type="filelist" title="Headers" intro="The public headers:"/>
    <tab type="examples" title="Example sources"/>
  </navindex>
  <class>
    <briefdescription visible="no"/>
    <includes/>
    <detaileddescription title="Description"/>
    <inheritancegraph/>
    <memberdecl>
      <nestedclasses/>
      <publictypes/>
      <publicmethods/>
      <publicstaticmethods/>
      <publicattributes/>
      <publicstaticattributes/>
    </memberdecl>
    <memberdef>
      <typedefs/>
      <constructors/>
      <functions/>
      <variables/>
    </memberdef>
    <allmemberslink visible="no"/>
  </class>
</doxygenlayout>
