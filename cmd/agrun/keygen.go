package main

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/agrun/agrun/stdlib/mesh"
)

func (c *cli) keygenCommand() *cobra.Command {
	var out string
	cmd := &cobra.Command{
		Use:     "keygen",
		Short:   "Make an Ed25519 key for the mesh, and print its two halves in PEM",
		Example: "  agrun keygen --out keys/billing\n  export MESH_SIGNING_KEY=\"$(cat keys/billing.key)\"",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			private, public, err := mesh.GenerateKey()
			switch {
			case err != nil:
				return err
			case out != "":
				return c.saveKey(strings.TrimSuffix(out, ".key"), private, public)
			case c.json:
				return c.printJSON(map[string]string{"private_key": private, "public_key": public})
			}
			_, err = fmt.Fprint(c.stdout, private, public)
			return err
		},
	}
	cmd.Flags().StringVar(&out, "out", "", "write `NAME`.key and NAME.pub in place of printing")
	return cmd
}

// saveKey never replaces a key, since its peers could then no longer be called.
func (c *cli) saveKey(name, private, public string) error {
	if err := os.MkdirAll(filepath.Dir(name), 0o750); err != nil {
		return err
	}
	create := func(path, text string, mode fs.FileMode) error {
		f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, mode)
		if errors.Is(err, fs.ErrExist) {
			return usagef("%s exists, and a key is never replaced; choose another name, or remove it", path)
		} else if err != nil {
			return err
		}
		_, err = f.WriteString(text)
		return errors.Join(err, f.Close())
	}
	if err := create(name+".key", private, 0o600); err != nil {
		return err
	}
	if err := create(name+".pub", public, 0o644); err != nil {
		return errors.Join(err, os.Remove(name+".key"))
	}
	if c.json {
		return c.printJSON(map[string]string{"private_key_file": name + ".key", "public_key_file": name + ".pub", "public_key": public})
	}
	c.note("%s.key is the private key: keep it a secret\n%[1]s.pub is the public key: give it to the peers", name)
	return nil
}
