package e2e

import (
	"os/exec"
	"testing"

	"keelson/internal/sandbox"
	"keelson/internal/sandbox/kubeapi"
	"keelson/internal/sandbox/tools"
)

func (w *world) kubectl(server *kubeapi.Server, args ...string) string {
	w.Helper()
	cmd := exec.CommandContext(w.Context(), must(tools.Find(w.Context(), "kubectl"))(w), args...)
	cmd.Env = tools.Environ("KUBECONFIG=" + server.Kubeconfig)
	return must(tools.Run(w.Context(), cmd))(w)
}

const (
	teamNamespace = "apiVersion: v1\nkind: Namespace\nmetadata: {name: team}\n---\n"
	teamObjects   = `apiVersion: v1
kind: ConfigMap
metadata: {name: settings, namespace: default}
data: {mode: calm}
---
apiVersion: v1
kind: Secret
metadata: {name: login, namespace: default}
stringData: {password: first-planted-secret}
`
)

func TestAddonsFollowTheRepository(t *testing.T) {
	w := wholeWorld(t)
	w.write(smallFile, smallCluster)
	w.edit(smallFile, "# more", "reconcile: {manifests: [team.yaml]}")
	w.write("team.yaml", teamNamespace+teamObjects)
	w.apply(0)
	server := must(w.Cluster(t.Context(), small))(t)

	t.Run("drift is shown and repaired", func(t *testing.T) {
		w := w.in(t)
		w.kubectl(server, "patch", "configmap", "settings", "-p", `{"data":{"mode":"frantic"}}`)
		w.kubectl(server, "delete", "secret", "login")
		w.wantPlan("update ConfigMap default/settings (data.mode)", "create Secret default/login")
		w.wantText(w.apply(0).stdout, "frantic → calm", "drift repaired")
		w.wantText(w.kubectl(server, "get", "configmap", "settings", "-o", "yaml"), "mode: calm")
		w.wantAtRest()
	})
	t.Run("a plan makes one connection", func(t *testing.T) { onePlanConnectsOnce(w.in(t), server.URL) })
	t.Run("a secret is in no output and no record", func(t *testing.T) {
		w := w.in(t)
		w.edit("team.yaml", "first-planted", "second-planted")
		seen := w.tryPlan(0, "-o", "json").String() + w.apply(0).String() + w.record(small)
		w.wantText(seen, "update Secret default/login")
		w.wantNoText(seen, "planted-secret", "cGxhbnRl", "BsYW50ZW", "wbGFudGVk")
	})
	t.Run("a namespace goes only with approval", func(t *testing.T) {
		w := w.in(t)
		w.edit("team.yaml", teamNamespace, "")
		w.wantPlan("delete Namespace team!")
		plan := w.heldPlan()
		w.kubectl(server, "get", "namespace", "team")
		w.approve(0, plan)
		w.apply(0)
		w.wantNoText(w.kubectl(server, "get", "namespaces"), "team")
		w.wantAtRest()
	})
	t.Run("kubectl accepts the kubeconfig", func(t *testing.T) {
		w := w.in(t)
		w.keelson(1, "kubeconfig", small, "--state", sandbox.StateURL, "--lifetime", "25h")
		w.write(".kubeconfig", w.keelson(0, "kubeconfig", small, "--state", sandbox.StateURL, "--user", "on-call").stdout)
		as := func(args ...string) string {
			cmd := exec.CommandContext(t.Context(), must(tools.Find(t.Context(), "kubectl"))(t), append(args, "--kubeconfig=.kubeconfig", "--cache-dir", t.TempDir())...)
			cmd.Env, cmd.Dir = w.Env(), w.dir
			return must(tools.Run(t.Context(), cmd))(t)
		}
		w.wantText(as("auth", "whoami")+as("get", "configmaps"), "on-call", "settings")
	})
	t.Run("status names what is missing", func(t *testing.T) {
		w := w.in(t)
		member := *w.scalingGroup("member-a").Instances[0].InstanceId
		check(t, server.SetCondition(t.Context(), member, kubeapi.EtcdMissing))
		w.wantText(w.keelson(1, "status", small, "--state", sandbox.StateURL).stdout, "1 expected, 1 running, 1 ready", member+" has no etcd pod")
		check(t, server.SetCondition(t.Context(), member, kubeapi.Ready))
		w.kubectl(server, "wait", "pods", "-n", "kube-system", "-l", "tier=control-plane", "--for=condition=Ready", "--timeout=4m")
		w.wantText(w.keelson(0, "status", "--state", sandbox.StateURL).stdout, small+": healthy")
		w.kubectl(server, "run", "stuck", "-n", "kube-system", "--image", kubeapi.NeverReady,
			"--overrides", `{"spec": {"nodeName": "`+member+`", "priorityClassName": "system-node-critical"}}`)
		w.kubectl(server, "delete", "deployment", "coredns", "-n", "kube-system")
		w.wantText(w.keelson(1, "status", "--state", sandbox.StateURL).stdout, "Pod kube-system/stuck is not ready", "Deployment kube-system/coredns is missing")
	})
	t.Run("a dead API fails its own phase and no other", func(t *testing.T) {
		w := w.in(t)
		server.StopAPI()
		w.edit(smallFile, "maxSize: 4", "maxSize: 5")
		w.wantText(w.tryPlan(1).stdout, "update AutoScalingGroup workers", "the addons phase is not planned")
		w.wantText(w.apply(1, "--api-timeout", "1s").stdout, "gave up after 1s", "spec.reconcile.apiAccess", "spec.reconcile.apiProxy")
		wantEqual(t, "the group's limit", *w.scalingGroup("workers").MaxSize, 5)
		w.tryPlan(0, "--phase", cloudPhases, "--exit-code")
	})
}
