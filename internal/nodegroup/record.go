package nodegroup

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/driver"
)

// Record is what was last seen and applied. Its JSON form is stored in Terraform's private state.
type Record struct {
	driver.Known
	Role string `json:"role,omitempty"`
	// Votes is that of the cloud's record, for a plan, or the number of members if that is higher.
	Votes int `json:"votes,omitempty"`
	// Founding and Successors are those of the cloud's record.
	Founding   bool `json:"founding,omitempty"`
	Successors int  `json:"successors,omitempty"`
	// Cordoned is set while cordons and autoscaler shields may be on Nodes.
	Cordoned bool `json:"cordoned,omitempty"`
	// Inherited holds the fingerprints that earlier releases gave, by today's for the same machine.
	Inherited map[string]string `json:"inherited,omitempty"`
	// Departed holds the names of the nodes that have gone since the last update that succeeded, oldest first.
	Departed []string `json:"departed,omitempty"`
	// OnDelete is what a plan allows the Delete that follows it.
	OnDelete OnDelete `json:"on_delete,omitempty"`
}

// maxDeparted bounds the record of a group that only the autoscaler changes.
const maxDeparted = 200

// rememberDeparted notes the names of the last look that these nodes do not have.
func (r *Record) rememberDeparted(nodes []driver.Node) {
	for _, n := range without(r.Nodes, nodes) {
		for _, name := range []string{n.Name, n.NodeName} {
			if name != "" && !r.hasDeparted(name) {
				r.Departed = append(slices.Clip(r.Departed), name)
			}
		}
		r.Departed = r.Departed[max(len(r.Departed)-maxDeparted, 0):]
	}
}

func (r *Record) hasDeparted(name string) bool { return driver.Node{Name: name}.In(r.Departed) }

// remember keeps a lost member's name for as long as the group lacks a node, so that it comes back under it.
func (g *Group) remember(nodes []driver.Node) {
	members := map[string]string{}
	if g.Goal.Pending(nodes) > 0 {
		maps.Copy(members, g.Record.Members)
	}
	for _, n := range nodes {
		if id, member := g.Record.Members[n.Name]; n.State == driver.Created {
			members[n.Name] = n.ProviderID
		} else if member {
			members[n.Name] = id
		}
	}
	g.Record.rememberDeparted(nodes)
	g.Record.Nodes, g.Record.Members = append([]driver.Node{}, nodes...), members
}

// addHistory gives the nodes of the last look what the two records know of them.
func (g *Group) addHistory() {
	cloud := g.recorded()
	g.Record.Cordoned = g.Record.Cordoned || cloud.Cordoned
	if len(g.Record.Inherited) == 0 {
		g.Record.Inherited = cloud.Inherited
	}
	// A rollout counts the votes itself, and has a machine more than those.
	if g.Record.Votes = cloud.Votes; cloud.Votes == 0 || !g.Goal.rollsControlPlane() {
		g.Record.Votes = max(cloud.Votes, len(g.Record.Members))
	}
	if g.seen.Record != nil {
		g.Record.Founding, g.Record.Successors, g.joining, g.leaving = cloud.Founding, cloud.Successors, cloud.Joining, cloud.Leaving
	}
	for i := range g.seen.Nodes {
		n := &g.seen.Nodes[i]
		// A machine that was whole has only failed to start. The state of an earlier release has no UIDs.
		if n.State == driver.Failed && slices.ContainsFunc(g.Record.Nodes, func(was driver.Node) bool {
			return was.Name == n.Name && was.State == driver.Created && (was.UID == n.UID || was.UID == "" && n.HasRun)
		}) {
			n.State, n.Stopped = driver.Created, true
		}
		n.HasRun = n.HasRun || n.State == driver.Created
		n.Joining, n.Leaving = isMachine(*n) && n.Name == g.joining, isMachine(*n) && n.Name == g.leaving
		if older, listed := cloud.Older[n.Index]; listed {
			n.Version = older
		} else if n.Version = cloud.Version; cloud.Version == "" && !g.Goal.Stale(*n) {
			n.Version = g.Goal.Version
		}
	}
}

func (g *Group) recorded() driver.CloudRecord {
	if g.seen.Record == nil {
		return driver.CloudRecord{}
	}
	return *g.seen.Record
}

// cloudRecord returns what the cloud should hold for these nodes.
func (g *Group) cloudRecord(nodes []driver.Node) driver.CloudRecord {
	r := driver.CloudRecord{Version: g.Goal.Version, Older: driver.ByIndex{}, Added: g.adding, Inherited: g.Record.Inherited, Cordoned: g.Record.Cordoned}
	if g.Goal.Role == driver.ControlPlane {
		r.Successors, r.Joining, r.Leaving = g.Record.Successors, g.joining, g.leaving
		r.Votes = len(driver.Filter(nodes, func(n driver.Node) bool {
			return n.State == driver.Created && n.Name != r.Joining && n.Name != r.Leaving
		}))
		if r.Founding = g.Record.Founding && r.Votes < g.Goal.Min; !g.recounted || r.Votes == 0 {
			r.Votes = max(r.Votes, g.recorded().Votes)
		}
	}
	for _, n := range nodes {
		if r.Version != "" && n.Version != r.Version && n.State != driver.Orphaned {
			r.Older[n.Index] = n.Version
		}
	}
	return r
}

// unsaved returns the record if it differs from that of the last look, and the cloud has a place for it.
func (g *Group) unsaved(r driver.CloudRecord) *driver.CloudRecord {
	if g.seen.Record == nil || g.seen.Record.String() == r.String() {
		return nil
	}
	return &r
}

func (g *Group) saveCloudRecord(ctx context.Context, r driver.CloudRecord) error {
	if g.unsaved(r) == nil {
		return nil
	}
	if err := g.Driver.SaveRecord(ctx, r); err != nil {
		return fmt.Errorf("writing the group's record: %w", err)
	}
	g.seen.Record = &r
	return nil
}
