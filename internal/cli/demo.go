package cli

import (
	"net"

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/demo"
	"github.com/aforo-go/aforo/internal/server"
)

func newDemo() *cobra.Command {
	var config server.Config
	cmd := &cobra.Command{
		Use:   "demo",
		Short: "Run a small shop behind the gateway, with things to try",
		Long: `Run a small shop behind the gateway, with things to try. It needs nothing else
and writes no file. If a default port is taken, it finds a free one.`,
		Args: cobra.NoArgs,
	}
	f := cmd.Flags()
	f.StringVar(&config.Listen, "listen", "127.0.0.1:8080", "the shop's `ADDRESS`")
	f.StringVar(&config.Admin, "admin", server.DefaultAdmin, "the `ADDRESS` for health checks, metrics and the console")
	cmd.RunE = func(cmd *cobra.Command, _ []string) error {
		if !f.Changed("listen") {
			config.Listen = orFreePort(config.Listen)
		}
		if !f.Changed("admin") {
			config.Admin = orFreePort(config.Admin)
		}
		config.Log = newLog(cmd)
		return demo.Run(untilStopped(cmd.Context()), config, cmd.OutOrStdout())
	}
	return cmd
}

func orFreePort(address string) string {
	l, err := net.Listen("tcp", address)
	if err != nil {
		return "127.0.0.1:0"
	}
	l.Close()
	return address
}
