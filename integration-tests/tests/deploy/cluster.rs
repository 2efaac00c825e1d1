//! The chart on a real Kubernetes API server, which validates and stores but runs no pod.

use std::process::Command;

use integration_tests::{Process, free_port, wait_until};
use serde_json::{Value, json};

use crate::support::{Folder, attempt, built_in_options, helm, succeed, tool, values};

struct Cluster {
    _servers: [Process; 2],
    folder: Folder,
}

impl Cluster {
    fn start() -> Self {
        let folder = Folder::new();
        let start = |name: &str, arguments: &str| {
            let mut command = tool(name);
            command.args(arguments.split_whitespace()).current_dir(folder.path());
            Process::start(&mut command, &folder.path().join(format!("{name}.log")))
        };
        let [store, peers] = [(); 2].map(|()| format!("http://127.0.0.1:{}", free_port()));
        let etcd = format!(
            "--data-dir etcd --unsafe-no-fsync --listen-client-urls {store} --advertise-client-urls {store}
             --listen-peer-urls {peers} --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
        );
        let key = ["ecparam", "-name", "prime256v1", "-genkey", "-noout", "-out", "accounts.key"];
        succeed(Command::new("openssl").args(key).current_dir(folder.path()));
        let (port, token) = (free_port(), format!("{:032x}", fastrand::u128(..)));
        folder.write("tokens.csv", format!("{token},admin,1,system:masters\n"));
        let api = format!(
            "--etcd-servers={store} --bind-address=127.0.0.1 --advertise-address=127.0.0.1
             --endpoint-reconciler-type=none --secure-port={port} --cert-dir=certs
             --token-auth-file=tokens.csv --authorization-mode=RBAC --service-account-issuer=test
             --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
             --service-cluster-ip-range=10.96.0.0/24"
        );
        let server = format!("https://127.0.0.1:{port}");
        let cluster = json!({"server": server, "certificate-authority": "certs/apiserver.crt"});
        let config = json!({
            "apiVersion": "v1", "kind": "Config", "current-context": "test",
            "clusters": [{"name": "test", "cluster": cluster}],
            "users": [{"name": "test", "user": {"token": token}}],
            "contexts": [{"name": "test", "context": {"cluster": "test", "user": "test", "namespace": "alerts"}}],
        });
        folder.write("kubeconfig", config);
        let cluster =
            Self { _servers: [start("etcd", &etcd), start("kube-apiserver", &api)], folder };
        wait_until("the API server", || {
            std::thread::sleep(std::time::Duration::from_millis(500));
            cluster.kubectl("get --raw /readyz").is_ok()
        });
        cluster
    }

    fn kubectl(&self, arguments: &str) -> Result<String, String> {
        let mut command = tool("kubectl");
        command.env("HOME", self.folder.path()).current_dir(self.folder.path());
        attempt(command.args(["--kubeconfig", "kubeconfig"]).args(arguments.split(' ')))
    }

    /// Installs or upgrades, and asks whether a pod of the Deployment would be admitted.
    fn deploy(&self, values: &Value) -> Result<String, String> {
        succeed(&mut helm(&self.folder, &["upgrade", "--install", "fraud"], values));
        let stored = self.kubectl("get deployment fraud-sequela --output json").unwrap();
        let stored: Value = serde_json::from_str(&stored).unwrap();
        let spec = &stored["spec"]["template"]["spec"];
        let pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "one"}, "spec": spec});
        self.folder.write("pod.json", pod);
        self.kubectl("create --dry-run=server --filename pod.json")
    }
}

#[test]
fn the_chart_installs_and_its_pods_pass_the_restricted_profile() {
    let cluster = Cluster::start();
    for command in [
        "create namespace alerts",
        "label namespace alerts pod-security.kubernetes.io/enforce=restricted",
        "create serviceaccount default",
        "create priorityclass high --value 1",
    ] {
        cluster.kubectl(command).unwrap();
    }
    cluster.deploy(&values(json!({}))).unwrap();
    cluster.deploy(&built_in_options()).unwrap();
    let kinds = "deployments,services,poddisruptionbudgets,ingresses,networkpolicies,configmaps";
    let selected = format!("get {kinds} --selector app.kubernetes.io/instance=fraud --output name");
    assert_eq!(cluster.kubectl(&selected).unwrap().lines().count(), 8);

    let loose = values(json!({"securityContext": {"allowPrivilegeEscalation": true}}));
    let complaint = cluster.deploy(&loose).expect_err("the profile is enforced");
    assert!(complaint.contains("violates PodSecurity"), "{complaint}");
}
