package sandbox

import (
	"os"
	"path/filepath"
)

var systemFolders = []string{"/usr", "/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32", "/nix/store"}

// etcShown lists what programs need of /etc. The rest stays out, since registry logins, keys and
// password hashes live there under more names than a list of them could keep up with.
var etcShown = []string{
	"alternatives", "ld.so.cache", "ld.so.conf", "ld.so.conf.d", "ld-musl-*", "localtime", "timezone", "os-release", "debian_version",
	"protocols", "services", "mime.types", "fonts", "terminfo", "python3*", "perl", "java", "java-*", "maven/m2.conf", "maven/logging",
	"ssl/certs", "ssl/cert.pem", "ssl/openssl.cnf", "ca-certificates", "pki/ca-trust", "pki/tls/certs", "pki/tls/cert.pem", "crypto-policies",
}

var etcMade = map[string]string{
	"passwd":        "crucible:x:1000:1000::/crucible/home:/bin/sh\nnobody:x:65534:65534::/:/bin/false\n",
	"group":         "crucible:x:1000:\nnogroup:x:65534:\n",
	"hosts":         "127.0.0.1 localhost crucible\n::1 localhost\n",
	"nsswitch.conf": "passwd: files\ngroup: files\nhosts: files dns\n",
}

// system shows the operating system's programs and libraries.
func (v *view) system(spec Spec) error {
	tmp := filepath.Join(spec.Scratch, "tmp")
	if err := os.MkdirAll(tmp, 0o755); err != nil {
		return err
	}
	v.add("--bind", tmp, "/tmp", "--symlink", "/tmp", "/var/tmp")
	for _, folder := range systemFolders {
		if target, err := os.Readlink(folder); err == nil {
			v.add("--symlink", target, folder)
		} else {
			v.show(folder)
		}
	}
	for _, folder := range []string{"/usr/etc", "/usr/local/etc", "/usr/src"} {
		v.hide(folder)
	}
	// A service account's home may be a system folder itself, such as /usr/sbin.
	if home := spec.Env("HOME"); filepath.Dir(home) != "/" && filepath.Dir(home) != "/usr" {
		v.hide(home)
	}
	for _, pattern := range etcShown {
		matches, _ := filepath.Glob("/etc/" + pattern)
		for _, match := range matches {
			v.show(match)
		}
	}
	for name, text := range etcMade {
		made := filepath.Join(spec.Scratch, name)
		if err := os.WriteFile(made, []byte(text), 0o644); err != nil {
			return err
		}
		v.add("--ro-bind", made, "/etc/"+name)
	}
	if spec.Network {
		v.show("/etc/resolv.conf")
		v.show("/etc/hosts")
	}
	return nil
}
