# gnuplot -c plot.gnuplot DIRECTORY OUTPUT.svg
data = ARG1 . "/series.dat"
set terminal svg size 960,560 font "sans-serif,13" background "white"
set output ARG2

set xrange [0:89]
set yrange [0:6500]
set xtics 20 nomirror
set ytics 2000 nomirror
set border 3 linecolor "#666666"
set object 1 rectangle from 20,graph 0 to 30,graph 1 behind fillcolor "#e8e8e8" fillstyle solid noborder
set label 1 "down" at 25,graph 0.96 center textcolor "#555555" font ",11"

set multiplot layout 2,3 margins 0.08,0.985,0.1,0.87 spacing 0.055,0.13 \
    title "10,000 clients at 70% of a server's capacity, through a 10 s outage" font ",15"
policies = int(system(sprintf("grep -c '^\"' '%s'", data)))
do for [i=0:policies - 1] {
    set title system(sprintf("grep '^\"' '%s' | sed -n %dp | cut -d'\"' -f2", data, i + 1)) offset 0,-0.6
    set xlabel (i >= 3 ? "seconds" : "")
    set ylabel (i % 3 == 0 ? "per second" : "") offset 1.5,0
    if (i == 0) { set key top right samplen 2 } else { unset key }
    plot data index i using 1:3 with filledcurves y=0 fillcolor "#7fb8dd" title "successes", \
         data index i using 1:2 with lines linewidth 2 linecolor "#d55e00" title "attempts", \
         1000 with lines dashtype 2 linecolor "#333333" title "capacity"
}
unset multiplot
