package nodegroup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/driver"
)

// Update takes the group to its goal, and returns it as it then is. If the plan had no work due, it adds and removes no node.
func (g *Group) Update(ctx context.Context, plan Plan) (Status, error) {
	status, err := g.update(ctx, plan)
	if err == nil {
		g.Record.Departed = nil
	}
	return status, err
}

func (g *Group) update(ctx context.Context, plan Plan) (Status, error) {
	planned := g.Record.Nodes
	nodes, err := g.observeOwn(ctx)
	if err != nil {
		return Status{}, err
	}
	if !plan.Due {
		return Status{}, g.write(ctx, nodes, g.observeOwn)
	}
	// A saved plan can be older than the nodes.
	then, _ := g.Goal.predict(planned)
	if now, _ := g.Goal.predict(nodes); planned != nil && len(now.surplus) > len(then.surplus) {
		return Status{}, fmt.Errorf("the group has grown to %d nodes since the plan, and this apply would delete %s. Nothing was changed; plan again",
			len(driver.Filter(nodes, driver.Node.Live)), some(now.surplus))
	}
	if err := g.apply(ctx, nodes, plan.Deletions); err != nil {
		return Status{}, err
	}
	return g.LastLook(ctx)
}

// observeOwn is Observe for a run, which stops if the group is no longer its own.
func (g *Group) observeOwn(ctx context.Context) ([]driver.Node, error) {
	s, err := g.Observe(ctx)
	if s.Gone {
		err = fmt.Errorf("node group %q was deleted or taken over by another configuration since the plan; plan again", g.Goal.Group)
	}
	return s.Nodes, err
}

// apply makes every check before the first write. Of the nodes that have been used, it deletes only the planned ones.
func (g *Group) apply(ctx context.Context, nodes []driver.Node, planned map[string]string) error {
	g.Goal.planned = map[string]string{}
	maps.Copy(g.Goal.planned, planned)
	f, err := g.Goal.predict(nodes)
	if err = cmp.Or(err, g.checkCanRoll()); err != nil {
		return err
	}
	policy := g.Goal.policy()
	// A control plane can have been lost in the middle of a change.
	unfinished := slices.ContainsFunc(nodes, isJoining) || slices.ContainsFunc(nodes, isLeaving) && g.Goal.Pending(nodes) > 0
	if f.Add > 0 || g.Goal.rollsControlPlane() && unfinished {
		if err := cmp.Or(policy.CheckAdd(ctx, g, nodes), g.checkVersions(ctx, nodes)); err != nil {
			return err
		}
	}
	if slices.ContainsFunc(f.deleted, g.drains) {
		if err := g.checkCluster(ctx, nodes); err != nil {
			return err
		}
	}
	f.NewSet = g.seen.Set == nil
	if err := errors.Join(policy.CheckRemoval(ctx, g, nodes, f), g.Driver.Check(ctx, f.Growth)); err != nil {
		return err
	}
	if err := g.checkEtcdUpgrade(ctx, nodes, f); err != nil {
		return err
	}
	// So that the first record says it, which saves a write.
	g.Record.Founding = g.Record.Founding || g.Goal.rollsControlPlane() && !slices.ContainsFunc(nodes, driver.Is(driver.Created))
	return g.write(driver.WithPools(ctx, g.Driver.Pools), nodes, g.run)
}

// drains reports whether the node can have pods, and there is a cluster to evict them through.
func (g *Group) drains(n driver.Node) bool {
	return g.Cluster != nil && n.Used() && n.State != driver.Orphaned
}

// checkCluster proves that the API is this cluster's. Another's would have no Node to drain, and no objection.
// Any of the cluster's machines will do, so that a group whose nodes never joined can be repaired.
func (g *Group) checkCluster(ctx context.Context, nodes []driver.Node) error {
	if g.verified {
		return nil
	}
	machines, err := g.Driver.ClusterMachines(ctx)
	if err == nil {
		err = g.Cluster.CheckIdentity(ctx, append(without(machines, nodes), nodes...))
	}
	g.verified = err == nil
	return err
}

// write applies the settings, around a function that brings the nodes to their goal and returns them.
func (g *Group) write(ctx context.Context, nodes []driver.Node, run func(context.Context) ([]driver.Node, error)) error {
	// Record a change before making it, and clear the record after reverting it. An update that is taken back
	// then loses what it added, even if its process was killed.
	wanted, before := g.Driver.Additions(), g.recorded()
	if g.adding = before.Added; len(g.parts()) > 0 && (len(g.seen.Nodes) < g.Goal.Min || slices.ContainsFunc(g.parts(), needsRepair)) {
		g.adding = slices.DeleteFunc(union(before.Added, wanted), func(a string) bool { return slices.Contains(g.Record.Added, a) })
	}
	g.Record.Added, g.Record.Role = union(g.Record.Added, union(g.adding, wanted)), cmp.Or(g.Record.Role, g.Goal.Role)
	if !g.Goal.rollsControlPlane() {
		g.joining = ""
	}
	if err := g.saveCloudRecord(ctx, g.cloudRecord(nodes)); err != nil {
		return err
	}
	// A node that is leaving would be put back in its pools.
	if err := g.Driver.Prepare(ctx, slices.DeleteFunc(slices.Clone(nodes), isLeaving), g.cloudRecord(nodes)); err != nil {
		return err
	}
	nodes, err := run(ctx)
	if err == nil {
		err = g.settle(ctx, nodes)
	}
	if err != nil {
		return errors.Join(err, g.afterFailure(ctx, err, before.Version))
	}
	if g.Record.Cordoned && g.Cluster != nil {
		if err := g.checkCluster(ctx, nodes); err != nil {
			return err
		}
		if err := g.Cluster.Uncordon(ctx, slices.DeleteFunc(driver.Filter(nodes, driver.Node.Live), isLeaving)); err != nil {
			return err
		}
	}
	if err := g.Driver.Finish(ctx, nodes); err != nil {
		return err
	}
	// What is still wanted stays recorded until the next update, since the state has yet to be saved.
	g.adding = slices.DeleteFunc(slices.Clone(g.adding), func(a string) bool { return !slices.Contains(wanted, a) })
	g.Record.Added, g.Record.Role, g.Record.Cordoned = wanted, g.Goal.Role, false
	return g.saveCloudRecord(ctx, g.cloudRecord(nodes))
}

// afterFailure records what a failed run has made. If it was the canary that failed, new nodes go back to the earlier settings.
func (g *Group) afterFailure(ctx context.Context, failure error, earlierVersion string) (err error) {
	nodes, unseen := g.observeOwn(ctx)
	if _, canary := errors.AsType[*CanaryError](failure); canary {
		err, g.Goal.Version = g.Driver.RollBack(ctx), cmp.Or(earlierVersion, g.Goal.Version)
	}
	if unseen == nil {
		// The next apply writes it if this fails too.
		_ = g.saveCloudRecord(ctx, g.cloudRecord(nodes))
	}
	return err
}

func needsRepair(n driver.Node) bool { return len(n.Repairs) > 0 }

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// lastLookTimeout bounds the read that records what an interrupted or timed-out apply got done.
const lastLookTimeout = 30 * time.Second

// LastLook observes the group after an apply, even one whose context has ended.
func (g *Group) LastLook(ctx context.Context) (Status, error) {
	if ctx.Err() != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(context.WithoutCancel(ctx), lastLookTimeout)
		defer cancel()
	}
	return g.Observe(ctx)
}
