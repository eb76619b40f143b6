package nodes

import (
	"net/http"
	"strings"
	"testing"

	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/driver"
	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/sandbox"
)

func TestAMisspeltNameCostsNoOtherNode(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{TypeAvailabilitySet, TypeScaleSet} {
		f := newFixture(t, onAzure, kind)
		f.resize(4)
		names := driver.Names(f.apply())
		f.resize(3)
		f.want("nodes", driver.Names(f.apply()), names[:3]...)

		f.resize(2)
		for _, list := range []*[]string{&f.goal.Remove, &f.goal.Protect} {
			for _, slip := range []string{"x" + names[0], names[0] + "7", names[3]} {
				*list = []string{slip}
				f.fails(f.try(), `has no node "`+slip, "would delete "+names[2])
			}
			*list = nil
		}
		f.want("nodes", driver.Names(f.refresh().Nodes), names[:3]...)

		// No other node goes, so it costs nothing.
		f.goal.Remove = []string{names[0], names[3]}
		f.want("nodes", driver.Names(f.apply()), names[1:3]...)
	}
}

func TestAnApplyThatFailedAfterItsNamedNodeWentRunsAgain(t *testing.T) {
	t.Parallel()
	f := newFixture(t, onAzure, TypeAvailabilitySet)
	f.resize(4)
	names := driver.Names(f.apply())
	f.resize(2)
	f.goal.Remove = names[:1]
	f.AddFault(sandbox.Fault{Method: http.MethodDelete, Path: "/virtualMachines/" + names[3] + "$", Count: 1, Status: http.StatusConflict, Code: "ScopeLocked"})
	f.fails(f.try(), "ScopeLocked")
	f.want("nodes", driver.Names(f.refresh().Nodes), names[1:]...)
	f.want("nodes", driver.Names(f.apply()), names[1:3]...)
}

func TestAnApplyThatWasKilledAfterItsNamedNodeWentRunsAgain(t *testing.T) {
	t.Parallel()
	for _, kind := range []string{TypeAvailabilitySet, TypeScaleSet} {
		f := newFixture(t, onAzure, kind)
		f.resize(4)
		nodes := f.apply()
		saved := *f.state
		f.resize(3)
		f.goal.Remove = []string{strings.ToUpper(nodes[0].NodeName)}
		f.apply()

		f.state = &saved
		f.resize(2)
		f.want("nodes", driver.Names(f.apply()), driver.Names(nodes[1:3])...)
	}
}
