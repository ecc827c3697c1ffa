# Draws the headline ratios of docs/performance.md. Arguments: the file that report.py has written, and the figure.
set terminal svg size 900,400 font "sans-serif,13" background "white" noenhanced
set output ARG2
set datafile separator tab
set title "Time for a call, as a ratio to the same job written by hand (lower is better)"
unset key
set border 1
set tics nomirror textcolor rgb "#333333"
set ytics scale 0
set xrange [0:*]
set yrange [*:*] reverse
set offsets 0, 0.2, 0.7, 0.7
set arrow from first 1, graph 0 to first 1, graph 1 nohead dashtype 2 linecolor rgb "#333333" front
set style fill solid noborder
plot ARG1 using ($2 / 2):0:($2 / 2):(0.3):ytic(1) with boxxyerror linecolor rgb "#0072b2", \
     ARG1 using 2:0:(sprintf("%.2f", $2)) with labels left offset 0.5, 0
