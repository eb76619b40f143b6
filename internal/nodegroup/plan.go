package nodegroup

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/driver"
	"github.com/terraformproviderkubenodes/terraform-provider-kubenodes/internal/problem"
)

// Plan is what an apply will do to a group's nodes.
type Plan struct {
	// Due is set unless the apply adds and removes no node, and makes none stale.
	Due bool
	// Replace names the changed attributes for which the whole group is made anew.
	Replace []string
	// Deletions gives, for each node that goes, the reason. It is nil while that is not known.
	Deletions map[string]string
	// Outlook tells what is made, and which of the deletions are replacements.
	driver.Outlook
	// Pending is how many nodes will still be missing, if the apply is going to be refused. Such a refusal does not come
	// from an edit, and as an error it would also stop a destroy, which begins with an ordinary plan.
	Pending int
	// Notices tell the user of it.
	Notices []Notice
}

// Edit is how a group's configuration differs from the last apply's.
type Edit struct {
	Prior Goal
	// Changes names the settings of the machine that make nodes stale.
	Changes []string
	// NewBootData is set if the boot data has changed in more than its release.
	NewBootData bool
	// Moved names the changed attributes that a group keeps for life, and MayMove those that are not known yet.
	Moved, MayMove []string
	// MachineUnknown and GoalUnknown are set while the fingerprint, or the rest of the goal, is not known.
	MachineUnknown, GoalUnknown bool
	// Recheck is set if a setting has changed that only the driver knows, and can refuse.
	Recheck bool
	// ClusterUnknown is set while it is not known which cluster this is, and NoCheck while too little is known for the driver's check.
	ClusterUnknown, NoCheck bool
	// DrainUnknown is set while the group may yet get a Cluster.
	DrainUnknown bool
}

// refuse returns the error of a change that an edit has asked for. Any other is only told of, since a destroy begins with an ordinary plan.
func (p *Plan) refuse(goal Goal, e Edit, err error) error {
	was := e.Prior
	if err == nil || goal.Fingerprint != was.Fingerprint || goal.Min != was.Min || !slices.Equal(goal.Remove, was.Remove) {
		return err
	}
	p.Notices = append(p.Notices, Notice{Summary: fmt.Sprintf("Node group %q: an apply will be refused", goal.Group), Cause: err,
		Detail: "That is as things stand now. The apply checks again before it changes anything."})
	return nil
}

func (g *Group) checkDrain(e Edit) error {
	if e.DrainUnknown || e.GoalUnknown {
		return nil
	}
	return g.checkCanRoll()
}

// checkNames warns of a name that this edit adds to remove or protect, and that no node has. It is refused if the edit
// may cost another node, unless its node has only just gone, as in an earlier try of the same edit.
func (g *Group) checkNames(prior Goal, f forecast) (err error) {
	unnamed := driver.Filter(f.lost(), func(n driver.Node) bool { return !n.In(g.Goal.Remove) })
	for attribute, lists := range map[string][2][]string{"remove": {g.Goal.Remove, prior.Remove}, "protect": {g.Goal.Protect, prior.Protect}} {
		for _, name := range lists[0] {
			if slices.Contains(lists[1], name) || slices.ContainsFunc(g.Record.Nodes, func(n driver.Node) bool { return n.In([]string{name}) }) {
				continue
			}
			missing := fmt.Sprintf("Group %q has no node %q. Its nodes are %s.", prior.Group, name, some(g.Record.Nodes))
			if len(unnamed) > 0 && !g.Record.hasDeparted(name) {
				err = errors.Join(err, problem.Errorf(attribute, "%s As it is, this edit would delete %s. Correct the name, or take it out.",
					missing, some(unnamed)))
			} else {
				err = errors.Join(err, problem.Warningf(attribute, "%s", missing))
			}
		}
	}
	return err
}

// PlanCreate checks a new group. Terraform plans a tainted group in the same way, and the second half of a replacement.
func (g *Group) PlanCreate(ctx context.Context, e Edit) (p Plan, err error) {
	// Only a replacement brings a record along.
	replaced := g.Record.Nodes
	if used := g.used(replaced); len(used) > 0 && g.Goal.Role != driver.Bootstrap {
		return p, fmt.Errorf("replacing node group %q would delete %s at once. To replace a node, name it in remove. %s",
			g.Goal.Group, problem.Some(used), g.Goal.policy().Retirement())
	}
	p.Deletions, g.Record = map[string]string{}, Record{}
	if used := driver.Filter(replaced, driver.Node.Used); len(used) > 0 {
		g.Record.OnDelete = Destroy
		p.tell(g.Goal, nodeCount(len(used))+" will be deleted", "%s goes because the group is replaced.", some(used))
	}
	if !e.GoalUnknown {
		p.Additions = g.additions(g.Goal.Min, nil, newGroup)
	}
	if err := g.checkDrain(e); err != nil || g.Driver == nil || e.ClusterUnknown && e.NoCheck {
		return p, err
	}
	if !e.NoCheck {
		if _, err := g.Observe(ctx); err != nil {
			return p, err
		}
	}
	// Machines under its names count as its own, since by then they will have been taken over.
	found := driver.Filter(g.seen.Nodes, g.claims)
	add := max(g.Goal.Min-len(driver.Filter(found, driver.Node.Live)), 0)
	if !e.GoalUnknown && replaced == nil {
		p.Additions = g.additions(add, found, newGroup)
	}
	if used := driver.Filter(found, g.Goal.cares); len(used) > 0 && replaced == nil && !e.ClusterUnknown && !e.MachineUnknown && len(e.MayMove) == 0 {
		if err := g.checkVersions(ctx, found); err != nil {
			return p, err
		}
		p.describeAdoption(g, used)
	}
	// Beside another cluster's machines of these names, the record is that cluster's, and the apply refuses to take them over.
	if (add > 0 || g.Record.OnDelete == Destroy) && !e.ClusterUnknown && len(found) == len(g.seen.Nodes) {
		err = g.Goal.policy().CheckAdd(ctx, g, found)
	}
	if err != nil || e.NoCheck {
		return p, err
	}
	return p, g.Driver.Check(ctx, driver.Growth{Add: add, Extra: add, NewSet: g.seen.Set == nil})
}

// PlanUpdate says what Update will do to the nodes of the last refresh. A plan with no edit sends no request.
func (g *Group) PlanUpdate(ctx context.Context, e Edit) (p Plan, err error) {
	goal, nodes := g.Goal, slices.Clone(g.Record.Nodes)
	p.Due, g.Record.OnDelete = true, ""
	// Terraform goes through with a replacement even if an unknown value turns out the same, and takes no late one.
	if len(g.used(nodes)) == 0 && !e.Prior.DeletionProtection {
		e.Moved, e.MayMove = slices.Concat(e.Moved, e.MayMove), nil
	}
	if err := errors.Join(g.checkFixed(ctx, e), g.checkProtected(), g.checkDrain(e)); err != nil || len(e.Moved) > 0 {
		p.Replace = e.Moved
		return p, err
	}
	// An apply that was stopped has left nodes of a version that the state never had.
	differs := func(n driver.Node) bool { return n.Version != "" && n.Version != goal.Version }
	if goal.Version != e.Prior.Version || goal.ControlPlaneVersion != e.Prior.ControlPlaneVersion || slices.ContainsFunc(nodes, differs) {
		if err := g.checkVersions(ctx, nodes); err != nil {
			return p, err
		}
	}
	if p.describeUnknown(goal, e, nodes); e.MachineUnknown || e.GoalUnknown {
		return p, nil
	}
	f, err := goal.predict(nodes)
	if len(f.surplus) > 0 && goal.Max > 0 && g.Driver != nil {
		power, err := g.Driver.Power(ctx, driver.Filter(nodes, driver.Is(driver.Created)))
		if err != nil {
			return p, err
		}
		// An API that cannot be used is the apply's to refuse.
		_ = g.addAvailability(ctx, nodes, power)
		f, _ = goal.predict(nodes)
	}
	if err != nil {
		return p, err
	}
	changed := goal.Fingerprint != e.Prior.Fingerprint
	p.Due, p.Deletions = f.due || changed || goal.Version != e.Prior.Version, goal.deletions(nodes, f)
	var refusal error
	if f.Add > 0 && g.Driver != nil {
		refusal = goal.policy().CheckAdd(ctx, g, nodes)
	}
	if lost, ok := errors.AsType[*problem.Problem](refusal); ok {
		// A rollout's apply would otherwise find nothing that it may do, and pass.
		if p.Pending = goal.Pending(nodes); p.Pending > 0 || !goal.rollsControlPlane() {
			p.Deletions = map[string]string{}
		}
		p.tell(goal, "an apply will be refused", "%s", lost.Detail)
		return p, nil
	} else if refusal != nil {
		return p, refusal
	}
	p.Outlook = g.outlook(e, nodes, f)
	p.describe(goal, e, f, nodes)
	told := len(p.Notices)
	if refusal = goal.policy().CheckRemoval(ctx, g, nodes, f); goal.rollsControlPlane() {
		refusal = p.refuse(goal, e, refusal)
	}
	if refusal == nil && len(p.Notices) == told {
		refusal = p.refuse(goal, e, g.previewEtcdUpgrade(ctx, nodes, f))
	}
	problems := []error{refusal, g.checkNames(e.Prior, f)}
	if g.Driver != nil && !e.NoCheck && (changed || e.Recheck || goal.Min > e.Prior.Min || goal.Peak > e.Prior.Peak ||
		f.Extra > 0 && !slices.Equal(goal.Remove, e.Prior.Remove)) {
		problems = append(problems, g.Driver.Check(ctx, f.Growth))
	}
	return p, errors.Join(problems...)
}

// deletions gives the reason for each node that a run deletes, or may.
func (g Goal) deletions(nodes []driver.Node, f forecast) map[string]string {
	reasons := map[string]string{}
	for _, n := range nodes {
		if n.Joining && g.mayChoose(n) {
			reasons[n.Name] = unproven
		}
	}
	for _, n := range f.deleted {
		if isMachine(n) || n.Used() {
			reasons[n.Name] = g.reason(n)
		}
	}
	return reasons
}

// checkFixed refuses to change what a group keeps for as long as it has nodes.
func (g *Group) checkFixed(ctx context.Context, e Edit) error {
	prior := &Group{Goal: e.Prior, Record: g.Record}
	switch used := prior.used(g.Record.Nodes); {
	case len(used) > 0 && len(e.Moved) > 0:
		return problem.Errorf(e.Moved[0], "Changing this would replace node group %q whole, and delete %s at once, undrained. Undo the change. %s",
			e.Prior.Group, problem.Some(used), e.Prior.policy().Retirement())
	case len(used) > 0 && e.Prior.Role == driver.ControlPlane && g.Goal.Role != e.Prior.Role && g.Goal.Role != "":
		return problem.Errorf("role", "Group %q is a control plane, and in another role nothing would keep etcd's majority. Put the role back. %s",
			e.Prior.Group, e.Prior.policy().Retirement())
	case len(e.Moved) > 0:
		return prior.checkDelete(ctx)
	}
	return nil
}

func (g *Group) checkProtected() error {
	for _, n := range g.Record.Nodes {
		switch {
		case n.In(g.Goal.Remove) && n.Protected:
			return problem.Errorf("remove", "The cloud protects %q from deletion. Lift its protection there, or take it out of remove.", n.Name)
		case n.In(g.Goal.Remove) && n.In(g.Goal.Protect):
			return problem.Errorf("remove", "%q is in both remove and protect. Take it out of one.", n.Name)
		case n.Leaving && n.In(g.Goal.Protect):
			return problem.Errorf("protect", "An earlier apply has begun to take %q out of etcd, so it cannot serve again. Take it out of protect.", n.Name)
		}
	}
	return nil
}
