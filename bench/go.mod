module github.com/agrun/agrun/bench

go 1.26.7

require github.com/agrun/agrun v0.0.0

replace github.com/agrun/agrun => ../
