//go:build linux && boot

package scenarios

import (
	"context"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/dev/lab"
)

// mostOwnWaits is the share of a first boot, or of a replacement, that may go on waits of our own making.
const mostOwnWaits = 0.15

// installerWaits is one interval of each poll that the installer and the provider make in one create cluster.
const installerWaits = 6 * time.Second

var (
	colour = regexp.MustCompile(`\x1b\[[\d;:]*m`)
	polled = regexp.MustCompile(`kubenodes: waited for .*: (\d+) pauses of ([\d.]+) s`)
	// Bootstrap learns that no cluster is there by waiting in vain for one to answer.
	probed = regexp.MustCompile(`Connection timed out after (\d+) milliseconds`)
	// A unit that has failed is idle until systemd schedules its restart.
	stopped = regexp.MustCompile(`\[ *([\d.]+)\] systemd\[1\]: (kubenodes\S*|kubelet)\.service: (Failed with result|Scheduled restart job)`)
)

func (s *scenario) journal(g *lab.Guest) string {
	text, err := os.ReadFile(g.Journal)
	s.must(err)
	return colour.ReplaceAllString(string(text), "")
}

// checkOwnWaits adds up the time by which our waits can have delayed the work since start. A poll learns
// of a change at most one interval late. A restart delay and bootstrap's probes count whole. The sum is over
// all machines, though they wait side by side. The quick tests hold the scripts to no other sleep.
func (s *scenario) checkOwnWaits(start time.Time) {
	took, late := time.Since(start), installerWaits
	var probes, restarts time.Duration
	seconds := func(text string) time.Duration {
		length, err := time.ParseDuration(text + "s")
		s.must(err)
		return length
	}
	polls := 0
	for _, g := range s.Guests() {
		if g.Made.Before(start) {
			continue
		}
		journal := s.journal(g)
		s.must(unless(strings.Contains(journal, "kubenodes: prepare_machine"), "%s has none of the boot script's lines", g.Journal))
		for _, match := range polled.FindAllStringSubmatch(journal, -1) {
			polls, late = polls+1, late+seconds(match[2])
		}
		if before, _, isBootstrap := strings.Cut(journal, "kubenodes: start_cluster"); isBootstrap {
			for _, match := range probed.FindAllStringSubmatch(before, -1) {
				probes += seconds(match[1]) / 1000
			}
		}
		failed := map[string]time.Duration{}
		for _, match := range stopped.FindAllStringSubmatch(journal, -1) {
			if at, unit := seconds(match[1]), match[2]; match[3] == "Failed with result" {
				failed[unit] = at
			} else if failed[unit] > 0 {
				restarts, failed[unit] = restarts+at-failed[unit], 0
			}
		}
	}
	share := float64(late+probes+restarts) / float64(took)
	s.Logf("It took %.0f s. Own waits: %.0f s in the installer's polls and %d on the machines, %.0f s in bootstrap's probes, %.0f s in restart delays, %.1f%% in all.",
		took.Seconds(), late.Seconds(), polls, probes.Seconds(), restarts.Seconds(), 100*share)
	s.must(unless(share <= mostOwnWaits, "Our own waits are more than %.0f%%", 100*mostOwnWaits))
}

// awaitLine returns as soon as a guest's present boot has logged the line.
func (s *scenario) awaitLine(g *lab.Guest, line string) {
	s.Helper()
	ctx, done := context.WithTimeout(s.ctx, *patience)
	defer done()
	for !strings.Contains(s.lastBoot(g), line) {
		s.must(unless(ctx.Err() == nil, "%s has not logged %q: %v", g.Name, line, context.Cause(ctx)))
		time.Sleep(50 * time.Millisecond)
	}
}

func (s *scenario) lastBoot(g *lab.Guest) string {
	journal := s.journal(g)
	return journal[max(0, strings.LastIndex(journal, lab.PowerOn)):]
}
