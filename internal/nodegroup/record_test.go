package nodegroup

import (
	"fmt"
	"testing"

	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/driver"
)

func TestOnlyTheLatestDepartedNodesAreRemembered(t *testing.T) {
	t.Parallel()
	g := &Group{}
	for i := range 1000 {
		g.remember([]driver.Node{{Name: fmt.Sprint("set_", i), NodeName: fmt.Sprint("set00", i)}})
	}
	for name, want := range map[string]bool{"set_999": false, "set_998": true, "set00998": true, "set_899": true, "set00898": false} {
		if got := g.Record.hasDeparted(name); got != want {
			t.Errorf("%s has departed: got %v, want %v", name, got, want)
		}
	}
}
