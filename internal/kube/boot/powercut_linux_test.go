package boot

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"go.yaml.in/yaml/v3"
)

const podRange = "root/etc/cni/net.d/10-containerd-net.conflist"

// bootThroughCuts ends the script after each of its calls in turn, and returns the calls of all the boots that it takes.
func (m machine) bootThroughCuts() calls {
	m.t.Helper()
	m.know("cuts", "so far")
	all := calls{t: m.t}
	for {
		cuts := m.read("world/cuts")
		run, err := m.try([]string{"boot.sh"})
		all.text, all.output = all.text+run.text, all.output+run.output
		if err == nil {
			return all
		}
		if m.read("world/cuts") == cuts {
			m.t.Fatalf("%v, with no cut, after those at\n%s\n%s", err, cuts, run.output)
		}
	}
}

func TestEveryRoleFinishesThoughItIsCutAfterEachCall(t *testing.T) {
	t.Parallel()
	t.Run("bootstrap", func(t *testing.T) {
		t.Parallel()
		m := newMachine(t, node(t, Bootstrap), "boot")
		m.knowEtcd("boot 10.0.0.9", "a 10.0.0.5", "b 10.0.0.6", "c 10.0.0.7")
		m.bootThroughCuts().
			inOrder("kubeadm init --config", "kubeadm reset", "kubeadm init --config", "apply .*addons.yaml", "member remove id-boot", "kubeadm reset", "status=complete").
			never("(?s:phase bootstrap-token.*kubeadm init --config)", "(?s:phase bootstrap-token.*kubeadm reset.*member remove)", "member remove id-[abc] ")
	})
	t.Run("control plane", func(t *testing.T) {
		t.Parallel()
		m := newMachine(t, node(t, ControlPlane), "a")
		m.knowEtcd("b 10.0.0.7")
		m.bootThroughCuts().inOrder("kubeadm join", "kubeadm reset", "kubeadm join", "delete pods", "apply .*keeper.yaml", "enable --now kubenodes-keeper").
			never("(?s:delete pods.*kubeadm reset)", "member remove")
		if m.has("root/var/lib/kubenodes/super-admin.conf") {
			t.Error("the admin's key stayed")
		}
	})
	t.Run("worker", func(t *testing.T) {
		t.Parallel()
		m := newMachine(t, node(t, Worker), "w")
		m.know("installed")
		m.bootThroughCuts().inOrder("apt-get install", "apt-get install", "apt-mark hold", "kubeadm join", "kubeadm reset", "kubeadm join").never("(?s:kubeadm join.*apt-get)")
	})
}

func TestAStepIsOnDiskBeforeItsMarker(t *testing.T) {
	t.Parallel()
	m := newMachine(t, node(t, Worker), "w")
	m.know("failing", "sync ")
	m.boot("sync is failing")
	if m.has("root/var/lib/kubenodes/prepare_machine") {
		t.Error("the marker did not wait for the disk")
	}
	m.know("failing")
	m.boot().inOrder("sync .*/etc/hosts.new", `kubeadm join .*\nsync .*\nsync .*\n$`)
}

func TestAnInstallThatWasCutShortIsRepairedThoughItsProgramsRun(t *testing.T) {
	t.Parallel()
	m := newMachine(t, node(t, Worker), "w")
	m.know("installed")
	m.know("failing", "apt-mark")
	m.boot("apt-mark is failing").never("--reinstall")

	m.know("failing")
	m.know("installed", "v1.34.3")
	m.know("packages", "bash installed 5.2", "runc half-installed 1.1", "libseccomp2 installed 2.6", "kubelet unpacked 1.34.3-1", "old config-files 1")
	damaged := []string{"root/var/lib/apt/lists/Packages", "root/var/cache/apt/archives/runc.deb", "root/var/lib/dpkg/updates/0001"}
	for _, path := range damaged {
		m.write(path, "")
	}
	m.boot().inOrder("Release.key", "dpkg .*--configure -a", "apt-get update", "confold --reinstall --fix-broken runc libseccomp2 containerd", "apt-mark hold", "kubeadm join")
	for _, path := range damaged {
		if m.has(path) {
			t.Errorf("%s stayed", path)
		}
	}
}

func TestAMemberThatWasCutShortRunsAgainUntilEtcdHasLetItGo(t *testing.T) {
	t.Parallel()
	m := newMachine(t, node(t, ControlPlane), "a")
	m.knowEtcd("b 10.0.0.7")
	m.know("failing", "kubeadm join")
	m.boot("join_cluster")

	const wal, manifest = "root/var/lib/etcd/member/wal/0.wal", "root/etc/kubernetes/manifests/kube-apiserver.yaml"
	m.write(wal, "votes")
	m.write(manifest, "")
	m.knowEtcd("b 10.0.0.7", "a 10.0.0.9")
	m.know("failing", "cluster-info", "kubectl")
	m.boot("waiting for the API").inOrder("phase certs all", "phase kubeconfig kubelet", "phase etcd local", "phase kubelet-start").never("kubeadm reset")
	m.know("failing")
	m.know("deaf", "yes")
	m.boot("etcd still lists this machine").never("kubeadm reset")
	if !m.has(wal) || m.has(manifest) {
		t.Fatal("want etcd's data kept, and no API server")
	}
	m.know("deaf")
	m.boot().inOrder("member remove id-a", "kubeadm reset", "kubeadm join")
}

func TestARevivedMemberStartsOnTheDatabaseOfItsNewestSnapshot(t *testing.T) {
	t.Parallel()
	const folder = "root/var/lib/etcd/member/snap/"
	for want, files := range map[string]string{
		"00000000000002a5.snap.db": "0000000000000003-0000000000000100.snap 0000000000000004-00000000000002a5.snap 00000000000002a5.snap.db 00000000000002b0.snap.db",
		// The newest has been renamed already, and the one that is left would set the member back.
		"db": "0000000000000003-0000000000000100.snap 0000000000000004-00000000000002a5.snap 0000000000000100.snap.db",
	} {
		m := newMachine(t, node(t, ControlPlane), "a")
		m.write("root/var/lib/kubenodes/cluster.yaml", "")
		m.write("root/var/lib/etcd/member/wal/0.wal", "votes")
		for name := range strings.FieldsSeq("db " + files) {
			m.write(folder+name, name)
		}
		m.know("failing", "phase etcd local")
		m.boot("kubeadm is failing")
		if got := m.read(folder + "db"); got != want {
			t.Errorf("among %s, etcd would start on %s", files, got)
		}
	}
}

func TestThePodRangeIsWrittenAgainAfterABootOrForANewNode(t *testing.T) {
	t.Parallel()
	m := newMachine(t, node(t, Worker), "w")
	for _, c := range []struct {
		when string
		node []string
		kept bool
	}{{"a boot", []string{"{}"}, false}, {"a restart of the kubelet", []string{"{}"}, true}, {"the Node's deletion", nil, false}} {
		m.write(podRange, "{}")
		m.know("own_node", c.node...)
		if m.run([]string{"network.sh"}); m.has(podRange) != c.kept {
			t.Errorf("after %s, want the range kept: %t", c.when, c.kept)
		}
	}
}

func TestCloudInitWritesTheFilesAgainUntilTheyAreOnDisk(t *testing.T) {
	t.Parallel()
	m := newMachine(t, node(t, Worker), "w")
	data, err := Render(node(t, Worker))
	m.check(err)
	var config map[string]any
	m.check(yaml.Unmarshal([]byte(data.CloudInit), &config))
	run := func(key string) error {
		code := config[key].([]any)[0].(string)
		command := exec.Command("/bin/sh", "-c", strings.ReplaceAll(code, " /", " "+m.dir+"/root/"))
		command.Env = []string{"PATH=" + m.dir + "/bin", "KUBENODES_ROOT=" + m.dir + "/root", "WORLD=" + m.dir + "/world"}
		return command.Run()
	}
	const notes = "root/var/lib/cloud/instance/sem/config_"
	repeats := func() bool {
		modules, again := []string{"write_files", "runcmd", "scripts_user"}, true
		for _, module := range modules {
			m.write(notes+module, "")
		}
		m.check(run("bootcmd"))
		for _, module := range modules {
			again = again && os.Remove(m.dir+"/"+notes+module) != nil
		}
		return again
	}
	m.know("failing", "sync")
	if run("runcmd") == nil {
		t.Error("runcmd went on with nothing on disk")
	}
	m.know("failing")
	if !repeats() {
		t.Error("the next boot would not write the files")
	}
	m.check(run("runcmd"))
	if repeats() {
		t.Error("every boot would write the files")
	}
}
