# Replaces kubeadm's Corefile, which forwards outside names and has options that CoreDNS 1.8 lacks.
apiVersion: v1
kind: ConfigMap
metadata:
  name: coredns
  namespace: kube-system
data:
  Corefile: |
    cluster.local:53 in-addr.arpa:53 ip6.arpa:53 {
        errors
        health
        ready
        kubernetes {
            pods insecure
        }
        reload
    }
    .:53 {
        template ANY ANY {
            rcode NXDOMAIN
        }
    }
