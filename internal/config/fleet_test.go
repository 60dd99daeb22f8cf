package config

import "testing"

func TestFleetRemotes(t *testing.T) {
	listed := Fleet{Remotes: []string{"https://git.example.com/team/*", "/srv/git/**"}}
	for _, c := range []struct {
		remote              string
		byDefault, ifListed bool
	}{
		{"https://git.example.com/team/app.git", true, true},
		{"git@git.example.com:team/app.git", true, false},
		{"https://git.example.com/other/app.git", true, false},
		{"https://git.example.com/team/..", true, false},
		{"https://git.example.com/team/%2e%2e%2fother", true, false},
		{"/srv/git/a/app.git", false, true},
		{"/srv/git/../private", false, false},
		{"/home/owner/private", false, false},
		{"file:///srv/git/app.git", false, false},
		{"FILE:///home/owner/private", false, false},
	} {
		if err := (Fleet{}).CheckRemote(c.remote); (err == nil) != c.byDefault {
			t.Errorf("by default, %s gives %v", c.remote, err)
		}
		if err := listed.CheckRemote(c.remote); (err == nil) != c.ifListed {
			t.Errorf("with a list, %s gives %v", c.remote, err)
		}
	}
}
