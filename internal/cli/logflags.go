package cli

import (
	"fmt"
	"time"
	_ "time/tzdata" // for --zone, on a machine that has no zone files

	"github.com/spf13/cobra"

	"github.com/aforo-go/aforo/internal/accesslog"
)

// logFlags adds the flags that say how to read access logs. The function that
// it returns gives what they ask for.
func logFlags(cmd *cobra.Command) func() (accesslog.Options, error) {
	fields := cmd.Flags().StringToString("field", nil, "take a key, or time, address, method, path or status, from a field of the log: `KEY=FIELD`")
	cmd.Flags().Lookup("field").DefValue = ""
	zone := cmd.Flags().String("zone", "", "the time `ZONE` of logs that state none, such as America/Bogota (default UTC)")
	dates := cmd.Flags().String("dates", "", "the `ORDER` of dates such as 01/02/2027: dmy or mdy")
	return func() (o accesslog.Options, err error) {
		o.Rename, o.Dates = *fields, accesslog.DateOrder(*dates)
		if *dates != "" && o.Dates != accesslog.DayFirst && o.Dates != accesslog.MonthFirst {
			return o, fmt.Errorf("--dates is dmy or mdy, not %q", *dates)
		}
		if *zone != "" {
			if o.Zone, err = time.LoadLocation(*zone); err != nil {
				return o, fmt.Errorf("--zone: %w; give a name such as America/Bogota, UTC or Local", err)
			}
		}
		return o, nil
	}
}
