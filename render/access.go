package render

import (
	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
)

const rbacVersion = "rbac.authorization.k8s.io/v1"

func (c controller) serviceAccount() corev1.ServiceAccount {
	account := corev1.ServiceAccount{TypeMeta: kind("v1", "ServiceAccount"), ObjectMeta: c.meta("")}
	account.Annotations = c.ServiceAccountAnnotations
	return account
}

// role grants what the Kubernetes runner calls, and nothing else.
func (c controller) role() rbacv1.Role {
	core := []string{""}
	return rbacv1.Role{TypeMeta: kind(rbacVersion, "Role"), ObjectMeta: c.meta(""), Rules: []rbacv1.PolicyRule{
		{APIGroups: []string{"batch"}, Resources: []string{"jobs"}, Verbs: []string{"create", "delete", "get", "list", "watch"}},
		{APIGroups: core, Resources: []string{"pods"}, Verbs: []string{"list", "watch"}},
		{APIGroups: core, Resources: []string{"pods/log"}, Verbs: []string{"get"}},
		// Why a Job has no pod (a quota, an admission rule) is told only in its events.
		{APIGroups: core, Resources: []string{"events"}, Verbs: []string{"list"}},
		// Turn pods have no DNS, and are given the Service's address.
		{APIGroups: core, Resources: []string{"services"}, ResourceNames: []string{c.name()}, Verbs: []string{"get"}},
	}}
}

func (c controller) roleBinding() rbacv1.RoleBinding {
	return rbacv1.RoleBinding{
		TypeMeta: kind(rbacVersion, "RoleBinding"), ObjectMeta: c.meta(""),
		RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: c.name()},
		Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Name: c.name(), Namespace: c.Namespace}},
	}
}
