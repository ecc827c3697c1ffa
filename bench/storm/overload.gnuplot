# gnuplot -c overload.gnuplot DIRECTORY OUTPUT.svg
data = ARG1 . "/overload.dat"
set terminal svg size 960,400 font "sans-serif,13" background "white"
set output ARG2

set xrange [0:4]
set yrange [0:105]
set xtics 1 nomirror format "%gx"
set ytics 25 nomirror format "%g%%"
set border 3 linecolor "#666666"
set xlabel "offered load, in multiples of capacity"

set multiplot layout 1,2 margins 0.09,0.98,0.15,0.8 spacing 0.07 \
    title "Replies within their deadline, from 50 workers that take 50 ms on average" font ",15"
do for [i=0:1] {
    set title (i == 0 ? "A server that queues" : "A server that thrashes") offset 0,-0.6
    set ylabel (i == 0 ? "useful work, of capacity" : "") offset 1,0
    if (i == 0) { set key at 4,42 right samplen 2 } else { unset key }
    plot data index i using 1:3 with lines dashtype 2 linecolor "#333333" title "best fixed limit", \
         data index i using 1:5 with lines linewidth 3 linecolor "#0072b2" title "concurrency\\_limit", \
         data index i using 1:4 with lines linewidth 2 linecolor "#009e73" title "Gradient2", \
         data index i using 1:2 with lines linewidth 2 linecolor "#d55e00" title "no limit"
}
unset multiplot
