// The collector can finish only if a signal stops the goroutines that spin.
package main

import "runtime"

func main() {
	for i := 0; i < 3; i++ {
		go func() {
			for {
			}
		}()
	}
	for i := 0; i < 3; i++ {
		runtime.Gosched()
		runtime.GC()
	}
	println("collected")
}
