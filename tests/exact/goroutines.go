// Four goroutines call `measured`, which runs `inside` branches five times. Far more run outside it.
package main

// static void spin(long branches) { __asm__ volatile("1: loop 1b" : "+c"(branches)); }
import "C"

import (
	"os"
	"runtime"
	"sync"
	"time"
)

const inside, outside = 1000000, 100000000

//go:noinline
func work(rounds int) (sum int) {
	for i := 0; i < rounds; i++ {
		sum += i
	}
	return sum
}

//go:noinline
func deep(levels int) int {
	var frame [100]int
	if levels > 0 {
		frame[levels%100] = deep(levels - 1)
	}
	return frame[levels%7]
}

//go:noinline
func measured(how string) {
	for round := 0; round < 5; round++ {
		switch how {
		case "grows":
			deep(20 << round)
		case "moves":
			runtime.Gosched()
			time.Sleep(time.Millisecond)
		case "calls_c":
			C.spin(inside)
			continue
		}
		work(inside)
	}
}

func main() {
	var group sync.WaitGroup
	for i := 0; i < 4; i++ {
		group.Add(1)
		go func() {
			measured(os.Args[1])
			work(outside / 4)
			C.spin(outside / 20)
			group.Done()
		}()
	}
	work(outside)
	group.Wait()
}
