// As sum.c, with a goroutine for each CPU.
package main

import (
	"fmt"
	"os"
	"runtime"
)

func main() {
	var turns, total int
	file, _ := os.Open(os.Args[1])
	fmt.Fscan(file, &turns)
	sums := make(chan int)
	for i := 0; i < runtime.NumCPU(); i++ {
		go func() {
			sum := 0
			for i := 0; i < turns; i++ {
				sum = sum*31 + (i ^ sum>>7)
			}
			sums <- sum
		}()
	}
	for i := 0; i < runtime.NumCPU(); i++ {
		total += <-sums
	}
	fmt.Println(total, os.Getenv("HOME"))
}
