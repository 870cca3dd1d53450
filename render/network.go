package render

import (
	corev1 "k8s.io/api/core/v1"
	netv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/crucible-dev/crucible/internal/runner/kube/workload"
)

type policy = object[netv1.NetworkPolicySpec]

func (c controller) service() object[corev1.ServiceSpec] {
	return object[corev1.ServiceSpec]{kind("v1", "Service"), c.meta(""), corev1.ServiceSpec{
		Selector: workload.Selector(c.profile, workload.Controller),
		// There is no other replica to prefer, and a turn under way needs the gateway whatever /readyz says.
		PublishNotReadyAddresses: true,
		Ports: []corev1.ServicePort{
			{Name: "status", Port: workload.StatusPort, TargetPort: intstr.FromString("status")},
			{Name: "gateway", Port: workload.GatewayPort, TargetPort: intstr.FromString("gateway")},
		},
	}}
}

// controllerPolicy keeps the gateway for our own pods. It leaves the status port, which has its own
// token, open: only turnsPolicy closes it to a turn, so the runner's probe of that port tests turnsPolicy.
func (c controller) controllerPolicy() policy {
	return c.policy("-controller", netv1.NetworkPolicySpec{
		PodSelector: *c.pods(workload.Controller),
		PolicyTypes: []netv1.PolicyType{netv1.PolicyTypeIngress},
		Ingress: []netv1.NetworkPolicyIngressRule{
			{Ports: port(corev1.ProtocolTCP, workload.StatusPort)},
			{Ports: port(corev1.ProtocolTCP, workload.GatewayPort), From: []netv1.NetworkPolicyPeer{{PodSelector: c.turnPods()}}},
		},
	})
}

// turnsPolicy lets a turn reach the gateway and nothing else, not even DNS, which can carry data out.
func (c controller) turnsPolicy() policy {
	return c.policy("-turns", netv1.NetworkPolicySpec{
		PodSelector: *c.turnPods(),
		PolicyTypes: []netv1.PolicyType{netv1.PolicyTypeIngress, netv1.PolicyTypeEgress},
		Egress: []netv1.NetworkPolicyEgressRule{{
			Ports: port(corev1.ProtocolTCP, workload.GatewayPort),
			To:    []netv1.NetworkPolicyPeer{{PodSelector: c.pods(workload.Controller)}},
		}},
	})
}

// setupPolicy adds the network for setup, less the addresses at which clouds hand out a node's credentials.
func (c controller) setupPolicy() policy {
	return c.policy("-setup", netv1.NetworkPolicySpec{
		PodSelector: *c.pods(workload.Setup),
		PolicyTypes: []netv1.PolicyType{netv1.PolicyTypeEgress},
		Egress: []netv1.NetworkPolicyEgressRule{
			{Ports: append(port(corev1.ProtocolUDP, 53), port(corev1.ProtocolTCP, 53)...)},
			{To: []netv1.NetworkPolicyPeer{
				{NamespaceSelector: &metav1.LabelSelector{}},
				{IPBlock: &netv1.IPBlock{CIDR: "0.0.0.0/0", Except: []string{"169.254.0.0/16"}}},
				{IPBlock: &netv1.IPBlock{CIDR: "::/0", Except: []string{"fd00:ec2::/32", "fd20:ce::/32", "fe80::/10"}}},
			}},
		},
	})
}

func (c controller) policy(suffix string, spec netv1.NetworkPolicySpec) policy {
	return policy{kind("networking.k8s.io/v1", "NetworkPolicy"), c.meta(suffix), spec}
}

func (c controller) pods(role workload.Role) *metav1.LabelSelector {
	return &metav1.LabelSelector{MatchLabels: workload.Selector(c.profile, role)}
}

// turnPods are all of ours but the controller, so that a role is confined unless a policy says otherwise.
func (c controller) turnPods() *metav1.LabelSelector {
	return &metav1.LabelSelector{
		MatchLabels: map[string]string{workload.ControllerLabel: c.name()},
		MatchExpressions: []metav1.LabelSelectorRequirement{
			{Key: workload.RoleLabel, Operator: metav1.LabelSelectorOpNotIn, Values: []string{string(workload.Controller)}},
		},
	}
}

func port(protocol corev1.Protocol, number int32) []netv1.NetworkPolicyPort {
	return []netv1.NetworkPolicyPort{{Protocol: &protocol, Port: new(intstr.FromInt32(number))}}
}
