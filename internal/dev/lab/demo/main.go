//go:build linux

// Command demo raises a small cluster of booted guests, and keeps it until Ctrl-C. `make demo-boot` runs it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/dev/lab"
	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/dev/lab/kit"
	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/sandbox"
)

var program = flag.String("program", "bin/kubenodes", "the built kubenodes")

const usage = `
The cluster is up, on a network with no link out. To use it, in another terminal, as root:

  enter=%s
  $enter kubenodes status --dir %s
  $enter kubectl get nodes
  $enter kubectl create deployment web --image %s -- httpd -f -h /etc
  $enter kubectl expose deployment web --type LoadBalancer --port 80
  $enter kubectl get service web    # until it has an EXTERNAL-IP
  $enter curl http://EXTERNAL-IP/hostname

Ctrl-C removes it.
`

func main() {
	flag.Parse()
	lab.Main(func(host *lab.Host) int {
		if err := run(host); err != nil {
			fmt.Fprintln(os.Stderr, "Error:", err)
			return 1
		}
		return 0
	})
}

func run(host *lab.Host) error {
	interrupted, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	l, ctx, err := host.Start(interrupted, lab.Options{Name: "demo", Program: *program, StartSandbox: sandbox.Start})
	if err != nil {
		return err
	}
	fmt.Printf("Booting a bootstrap machine, a control plane node and a worker. Their journals are in %s/journals.\n\n", l.Dir)
	err = l.WriteClusterFile(nil, lab.Settings{"control_plane_size": 1}, lab.Settings{"node_groups": lab.Settings{"workers": lab.Settings{"size": 1}}})
	if err == nil {
		err = l.Kubenodes(ctx, os.Stdout, "create", "cluster", "--yes")
	}
	if err == nil {
		fmt.Printf(usage, sandbox.ShellWord(l.EnterScript()), sandbox.ShellWord(l.ClusterDir()), kit.WorkloadImage)
		<-ctx.Done()
		err = context.Cause(ctx)
	}
	if interrupted.Err() == nil {
		return errors.Join(fmt.Errorf("%w\nThe journals are kept in %s", err, l.Dir), l.Close())
	}
	if err := errors.Join(l.Close(), os.RemoveAll(l.Dir)); err != nil {
		return err
	}
	fmt.Println("\nThe cluster and its sandbox are removed.")
	return nil
}
