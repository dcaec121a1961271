// An HTTP server that answers with JSON, and its own clients. It ends after so many requests.
package main

import (
	"encoding/json"
	"io"
	"log"
	"net"
	"net/http"
	"os"
	"sort"
	"strconv"
	"sync"
)

const clients = 4

type item struct {
	Name  string
	Cents int
	Tags  []string
}

func list(writer http.ResponseWriter, request *http.Request) {
	items := make([]item, 200)
	for i := range items {
		items[i] = item{"item" + strconv.Itoa(i*7919%1000), i, []string{request.URL.Path, "new"}}
	}
	sort.Slice(items, func(a, b int) bool { return items[a].Name < items[b].Name })
	json.NewEncoder(writer).Encode(items)
}

func fetch(url string, requests int) {
	client := http.Client{Transport: &http.Transport{}}
	for ; requests > 0; requests-- {
		response, err := client.Get(url)
		if err != nil {
			log.Fatal(err)
		}
		io.Copy(io.Discard, response.Body)
		response.Body.Close()
	}
}

func main() {
	requests, _ := strconv.Atoi(os.Args[1])
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		log.Fatal(err)
	}
	go http.Serve(listener, http.HandlerFunc(list))
	var done sync.WaitGroup
	for i := 0; i < clients; i++ {
		done.Add(1)
		go func() {
			defer done.Done()
			fetch("http://"+listener.Addr().String()+"/items", requests/clients)
		}()
	}
	done.Wait()
}
