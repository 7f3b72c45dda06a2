// Goroutines with channels, a lock, timers, a pipe and garbage. The argument is the number of jobs.
package main

import (
	"fmt"
	"io"
	"os"
	"sort"
	"strconv"
	"sync"
	"time"
)

func main() {
	count := 200
	if len(os.Args) > 1 {
		count, _ = strconv.Atoi(os.Args[1])
	}
	jobs, total := make(chan int), 0
	var lock sync.Mutex
	var group sync.WaitGroup
	reader, writer, _ := os.Pipe()
	for i := 0; i < 6; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for job := range jobs {
				values := make([]int, 5000)
				for i := range values {
					values[i] = i * 7919 % (job + 1000)
				}
				sort.Ints(values)
				lock.Lock()
				total += values[2500]
				lock.Unlock()
				writer.Write([]byte{1})
			}
		}()
	}
	go func() {
		for job := 0; job < count; job++ {
			jobs <- job
		}
		close(jobs)
		group.Wait()
		time.Sleep(5 * time.Millisecond)
		writer.Close()
	}()
	done, _ := io.ReadAll(reader)
	fmt.Println(total, len(done))
}
