//go:build containerd

package containerd

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/skiff-k8s/skiff/skifftest"
)

// logs waits until `kubectl logs` prints want.
func (e *env) logs(want string, args ...string) {
	e.t.Helper()
	eventually(e.t, fmt.Sprint("the log of ", args), func() error {
		got, err := e.tryKubectl("", append([]string{"logs"}, args...)...)
		return errors.Join(err, same(got, want))
	})
}

// awaitNoFile waits until nothing in a nodelet's folder matches pattern.
func (e *env) awaitNoFile(nodelet, pattern string) {
	e.t.Helper()
	eventually(e.t, pattern+" to go", func() error {
		left, err := filepath.Glob(filepath.Join(e.DataDir(nodelet), pattern))
		return errors.Join(err, same(len(left), 0))
	})
}

func TestProbesAndHooks(t *testing.T) {
	e := shared(t)
	const once = "periodSeconds: 1, failureThreshold: 1, timeoutSeconds: 5"
	e.apply(podOf("sick", "", "volumes: [{name: v}]", shell("main", "if mkdir /v/ran; then echo first; else touch /tmp/well; echo second; fi 2>/dev/null; "+serve,
		"volumeMounts: [{name: v, mountPath: /v}], livenessProbe: {exec: {command: [cat, /tmp/well]}, initialDelaySeconds: 2, "+once+"}")) +
		podOf("web", "", "", shell("main", "httpd -h /tmp; "+serve,
			"ports: [{name: web, containerPort: 80}], startupProbe: {tcpSocket: {port: web}, periodSeconds: 1, failureThreshold: 60}, "+
				"readinessProbe: {httpGet: {port: web, path: /page}, "+once+"}")) +
		podOf("hooked", "", "", shell("main", "trap 'cat /tmp/hooks; exit' TERM; echo up; sleep 3600 & wait",
			"lifecycle: {postStart: {exec: {command: [sh, -c, 'echo started >/tmp/hooks']}}, preStop: {exec: {command: [sh, -c, 'echo stopping >>/tmp/hooks']}}}")) +
		podOf("unhooked", "", "restartPolicy: Never", shell("main", "trap 'exit 9' TERM; sleep 3600 & wait", "lifecycle: {postStart: {exec: {command: [sh, -c, 'sleep 1; false']}}}")) +
		podOf("broken", "", "restartPolicy: Never", "{name: main, image: 'busybox:test', command: [nonesuch]}"))

	e.awaitSummary("sick", "Running ready main=running*1")
	e.awaitEvent("sick", "Liveness probe failed: cat: can't open '/tmp/well'")
	e.awaitEvent("sick", "failed liveness probe, will be restarted")
	e.logs("first", "sick", "--previous")
	e.logs("second", "sick")

	e.awaitEvent("web", "Readiness probe failed: HTTP probe failed with statuscode: 404")
	e.prints("web", "touch /tmp/page", "")
	e.awaitReady("web")
	e.prints("web", "rm /tmp/page", "")
	e.awaitSummary("web", "Running main=running")

	e.awaitReady("hooked")
	follow := e.Command("kubectl", "--namespace", e.ns, "logs", "--follow", "hooked")
	output := filepath.Join(t.TempDir(), "log")
	file, err := os.Create(output)
	must(t, err)
	follow.Stdout = file
	followed := func(want string) error { got, _ := os.ReadFile(output); return same(string(got), want) }
	must(t, follow.Start())
	eventually(t, "the first line", func() error { return followed("up\n") })
	e.kubectl("delete", "pod", "hooked")
	must(t, errors.Join(follow.Wait(), file.Close(), followed("up\nstarted\nstopping\n")))

	e.awaitSummary("unhooked", "Failed main=Error:9")
	e.awaitEvent("unhooked", "FailedPostStartHook")
	e.awaitSummary("broken", "Failed main=StartError:128")
}

func TestContainersGetTheirSettings(t *testing.T) {
	e := shared(t)
	e.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {MOOD: calm}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {word: sesame}}
---
{apiVersion: v1, kind: Service, metadata: {name: my-db}, spec: {ports: [{port: 5432}]}}
` + podOf("set", "", "hostAliases: [{ip: 127.0.0.9, hostnames: [alias]}], securityContext: {runAsUser: 1000, runAsGroup: 2000, fsGroup: 3000}",
		shell("main", "echo $(GREETING) $WORD $MY_DB_SERVICE_PORT $LIMIT; "+serve, `
  envFrom: [{configMapRef: {name: settings}}], env: [{name: NAME, valueFrom: {fieldRef: {fieldPath: metadata.name}}}, {name: GREETING, value: '$(MOOD)-$(NAME)'},
    {name: WORD, valueFrom: {secretKeyRef: {name: key, key: word}}}, {name: LIMIT, valueFrom: {resourceFieldRef: {resource: limits.memory, divisor: 1Mi}}}],
  resources: {limits: {memory: 64Mi}}, securityContext: {readOnlyRootFilesystem: true, allowPrivilegeEscalation: false, seccompProfile: {type: RuntimeDefault}}`),
		shell("web", "echo beside >/tmp/index.html; httpd -p 8080 -h /tmp; "+serve, "ports: [{containerPort: 8080, hostPort: 18080}]"),
		shell("busy", "trap 'exit 0' TERM; while :; do :; done", "resources: {limits: {cpu: 50m}}")) +
		podOf("root", "", "securityContext: {runAsNonRoot: true}", shell("main", serve, "")) +
		podOf("words", "", "restartPolicy: Never", shell("main", "printf farewell >/dev/termination-log", "")))

	pod := e.awaitReady("set")
	e.logs("calm-set sesame 5432 64", "set", "-c", "main")
	e.prints("set", "echo $(id -u) $(id -G) $(hostname) $(grep alias /etc/hosts)", "1000 2000 3000 set 127.0.0.9 alias")
	e.prints("set", "touch /tmp/x 2>/dev/null || echo $(grep -E '^(NoNewPrivs|Seccomp):' /proc/self/status)", "NoNewPrivs: 1 Seccomp: 2")
	e.prints("set", "wget -qO- localhost:8080", "beside")
	serves(t, hostPort(pod.Status.HostIP, 18080), "beside")
	eventually(t, "CPU use at its limit", func() error {
		out, err := e.tryKubectl("", "top", "pod", "set", "--containers", "--no-headers")
		_, rest, _ := strings.Cut(out, "busy")
		text, _, _ := strings.Cut(strings.TrimSpace(rest), "m")
		if millicores, _ := strconv.Atoi(text); millicores < 25 || millicores > 65 {
			return errors.Join(err, errors.New(out))
		}
		return nil
	})
	e.awaitEvent("root", "container has runAsNonRoot and image will run as root")
	must(t, same(e.awaitSummary("words", "Succeeded main=Completed:0").Status.ContainerStatuses[0].State.Terminated.Message, "farewell"))
}

func TestVolumes(t *testing.T) {
	e, host := shared(t), t.TempDir()
	must(t, os.WriteFile(filepath.Join(host, "file"), []byte("host"), 0o644))
	e.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {mood: calm, spare: x}}
---
{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {word: sesame}}
---
{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}
` + podOf("user", "labels: {tier: gold}", `nodeSelector: {kubernetes.io/hostname: node-1}, volumes: [{name: config, configMap: {name: settings}},
  {name: secret, secret: {secretName: key, items: [{key: word, path: deep/word, mode: 0400}]}}, {name: data, persistentVolumeClaim: {claimName: data}},
  {name: about, downwardAPI: {items: [{path: labels, fieldRef: {fieldPath: metadata.labels}}]}}, {name: host, hostPath: {path: `+host+`, type: Directory}}]`,
		shell("main", serve, `volumeMounts: [{name: config, mountPath: /config}, {name: config, mountPath: /pinned, subPath: mood}, {name: secret, mountPath: /secret},
  {name: about, mountPath: /about}, {name: host, mountPath: /host}, {name: data, mountPath: /data, subPath: a/b}]`)) +
		podOf("hoarder", "", "volumes: [{name: v, emptyDir: {sizeLimit: 1Mi}}]", shell("main", "head -c 2000000 /dev/zero >/v/big; "+serve, "volumeMounts: [{name: v, mountPath: /v}]")))

	pod := e.awaitReady("user")
	e.prints("user", "cat /config/mood /pinned /secret/deep/word /about/labels /host/file; stat -Lc %a /secret/deep/word", `calmcalmsesametier="gold"host400`)
	e.prints("user", "stat -fc %T /secret; touch /config/new 2>/dev/null || echo read-only; echo kept >/data/file", "tmpfs\nread-only")
	e.kubectl("patch", "configmap", "settings", "-p", `{"data":{"mood":"wild","spare":null}}`)
	e.prints("user", "ls /config; cat /config/mood /pinned", "mood\nwildcalm")

	folder := filepath.Join("volumes", e.kubectl("get", "pvc", "data", "-o", "jsonpath={.spec.volumeName}"))
	e.kubectl("delete", "pod", "user")
	e.awaitNoFile("nodelet-1", "pods/"+string(pod.UID))
	kept, err := os.ReadFile(filepath.Join(e.DataDir("nodelet-1"), folder, "a/b/file"))
	must(t, errors.Join(err, same(string(kept), "kept\n")))
	e.kubectl("delete", "pvc", "data")
	e.awaitNoFile("nodelet-1", folder)
	e.kubectl("wait", "--for=delete", "pv/"+filepath.Base(folder))
	e.awaitEvent("hoarder", `Evicted: The usage of emptyDir volume "v" exceeds the limit`)
}

func TestSubPathCannotLeaveItsVolume(t *testing.T) {
	e, outside := shared(t), t.TempDir()
	const mount = "volumeMounts: [{name: v, mountPath: /v, subPath: '%s'}]"
	linked := func(name, target, subPath string) string {
		return podOf(name, "", "volumes: [{name: v}], initContainers: ["+shell("link", "mkdir /v/real; ln -s "+target+" /v/link", fmt.Sprintf(mount, ""))+"]",
			shell("main", serve, fmt.Sprintf(mount, subPath)))
	}
	e.apply(linked("absolute", outside, "link") + linked("relative", "..", "link") + linked("through", outside, "link/new") + linked("within", "real", "link"))
	for _, name := range []string{"absolute", "relative", "through"} {
		e.awaitSummary(name, "Pending link=Completed:0 main=CreateContainerConfigError")
		e.awaitEvent(name, `subPath "link`)
	}
	e.awaitReady("within")
	made, err := os.ReadDir(outside)
	must(t, errors.Join(err, same(len(made), 0)))
}

// Busybox has no TLS client of its own to trust, so nginx in the pod speaks TLS for it.
func TestPodCallsTheAPIWithItsOwnToken(t *testing.T) {
	e := shared(t)
	const account = "/var/run/secrets/kubernetes.io/serviceaccount/"
	e.kubectl("create", "serviceaccount", "reader")
	e.kubectl("create", "role", "reader", "--verb=get", "--resource=pods")
	e.kubectl("create", "rolebinding", "reader", "--role=reader", "--serviceaccount="+e.ns+":reader")
	e.apply(podOf("caller", "", "serviceAccountName: reader", fmt.Sprintf("{name: main, image: 'nginx:test', command: [sh, -c, %q]}",
		`echo "daemon off; events {} http { access_log off; server { listen 80; location / { proxy_pass https://$KUBERNETES_SERVICE_HOST:$KUBERNETES_SERVICE_PORT; `+
			`proxy_ssl_verify on; proxy_ssl_protocols TLSv1.3; proxy_ssl_name kubernetes.default.svc; proxy_ssl_trusted_certificate `+account+`ca.crt; } } }" >/tmp/conf; exec nginx -c /tmp/conf`)))
	e.awaitReady("caller")
	get := `wget -qO- --header "Authorization: Bearer $(cat ` + account + `token)" 127.0.0.1/api/v1/namespaces/$(cat ` + account + `namespace)/`
	e.prints("caller", get+`pods/caller | grep -o '"serviceAccountName":"[a-z]*"'`, `"serviceAccountName":"reader"`)
	e.prints("caller", get+"secrets 2>&1 | grep -o '403 Forbidden'", "403 Forbidden")
}

func TestLogsAreRotated(t *testing.T) {
	e := shared(t)
	e.apply(podOf("loud", "", "nodeName: node-1", shell("main",
		`for round in 1 2 3 4 5; do yes $(printf %01000d $round) | head -n 6000; sleep 1; done; echo last; `+serve, "")))
	pod := e.awaitReady("loud")
	e.logs("last", "loud", "--tail=1")
	files, err := filepath.Glob(filepath.Join(e.DataDir("nodelet-1"), "pods", string(pod.UID), "logs/main/0/output.log*"))
	must(t, errors.Join(err, same(len(files), 2)))
	if oldest := e.kubectl("logs", "loud", "--limit-bytes=1000"); len(oldest) != 1000 || strings.HasSuffix(oldest, "1") {
		t.Errorf("the oldest line that is kept is %q, and should be a whole one from a later round", oldest)
	}
}

func TestCrashesOfNodeletAndContainerdRestartNothing(t *testing.T) {
	e := shared(t)
	defer e.Up()
	const here = "nodeName: node-3, tolerations: [{operator: Exists}]"
	e.apply(podOf("steady", "", here, shell("main", "echo once; "+serve, "livenessProbe: {exec: {command: ['true']}, periodSeconds: 1, timeoutSeconds: 10}")) +
		podOf("deleted", "", here, shell("main", serve, "")))
	before, deleted := e.awaitReady("steady"), e.awaitReady("deleted")

	for _, victims := range []string{"containerd-3", "nodelet-3", "nodelet-3 containerd-3"} {
		e.Kill(victims)
		if victims == "nodelet-3" {
			e.kubectl("delete", "pod", "deleted", "--force")
		}
		e.Up()
		e.prints("steady", "echo alive", "alive")
		after := e.awaitSummary("steady", "Running ready main=running")
		must(t, errors.Join(same(after.Status.ContainerStatuses[0].ContainerID, before.Status.ContainerStatuses[0].ContainerID), same(after.Status.PodIP, before.Status.PodIP)))
		e.logs("once", "steady")
	}
	e.awaitNoFile("nodelet-3", "pods/"+string(deleted.UID))
	// An adopted container is still watched, and can be restarted.
	_, _ = e.sh("steady", "kill 1")
	e.awaitSummary("steady", "Running ready main=running*1")

	e.skiff("kill", "node-3")
	e.Up()
	e.awaitSummary("steady", "Running ready main=running*2")
}

func TestMemoryPressureEvictsWhatAskedForLeast(t *testing.T) {
	e := start(t, skifftest.Options{Nodes: 1, Members: 1, Replicas: 1, Config: "defaults: {memory: 200Mi}"})
	hold := func(name, mebibytes, resources string) string {
		return podOf(name, "", "", shell("main", "dd if=/dev/zero of=/dev/shm/held bs=1M count="+mebibytes+"; "+serve, "resources: {"+resources+"}"))
	}
	e.apply(hold("guaranteed", "60", "limits: {cpu: 500m, memory: 100Mi}") + hold("burstable", "60", "requests: {memory: 80Mi}") + hold("effortless", "40", ""))
	e.awaitPod("effortless", func(pod *corev1.Pod) bool { return pod.Status.Reason == "Evicted" })
	e.kubectl("wait", "node/node-1", "--for=condition=MemoryPressure")
	e.awaitReady("guaranteed")
	e.awaitReady("burstable")
}
