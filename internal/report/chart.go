package report

import (
	"fmt"
	"html/template"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/go-analyze/charts"
)

// The chart is drawn in marker colours, which then give way to classes. So the
// stylesheet decides between light and dark, and no inline style is needed.
var (
	allowedMark, refusedMark, gridMark = charts.ColorRGB(1, 1, 1), charts.ColorRGB(2, 2, 2), charts.ColorRGB(3, 3, 3)

	chartClasses = map[string]charts.Color{"allowed": allowedMark, "refused": refusedMark, "grid": gridMark}
	inlineStyle  = regexp.MustCompile(`style="[^"]*"`)
	chartTheme   = charts.MakeTheme(charts.ThemeOption{
		AxisStrokeColor: gridMark, AxisSplitLineColor: gridMark, BackgroundColor: charts.ColorTransparent,
		TextColor: charts.ColorBlack, SeriesColors: []charts.Color{refusedMark, allowedMark},
	})
)

// Step names the length of one step, as "3 hours".
func (s Series) Step() string {
	switch s.Seconds {
	case 1:
		return "second"
	case 60:
		return "minute"
	case 3600:
		return "hour"
	case 86400:
		return "day"
	}
	return duration(time.Duration(s.Seconds) * time.Second)
}

func (s Series) at(i int) time.Time {
	return time.Unix(s.Start.Unix()+int64(i)*s.Seconds, 0).UTC()
}

// description tells a screen reader what the chart shows.
func (s Series) description() string {
	text := "Requests over time."
	for i, counts := range [][]int64{s.Allowed, s.Refused} {
		name := []string{"allowed", "refused"}[i]
		if peak := slices.Max(counts); peak > 0 {
			text += fmt.Sprintf(" Most %s: %s in the %s from %s UTC.", name, number(peak), s.Step(), s.at(slices.Index(counts, peak)).Format("2 January 15:04"))
		} else {
			text += " None " + name + "."
		}
	}
	return text
}

// svg draws stacked bars, with the refusals at the foot where they can be compared.
func (s Series) svg() (template.HTML, error) {
	layout := "15:04"
	switch length := s.Seconds * int64(len(s.Allowed)); {
	case length > 4*86400:
		layout = "2 Jan"
	case length > 86400:
		layout = "Mon 15:04"
	case s.Seconds < 60:
		layout = "15:04:05"
	}
	var labels []string
	var top int64
	values := make([][]float64, 2)
	for i := range s.Allowed {
		labels = append(labels, s.at(i).Format(layout))
		values[0], values[1] = append(values[0], float64(s.Refused[i])), append(values[1], float64(s.Allowed[i]))
		top = max(top, s.Allowed[i]+s.Refused[i])
	}
	font := charts.FontStyle{FontSize: 20}
	o := charts.NewBarChartOptionWithData(values)
	o.Theme, o.StackSeries, o.BarSize, o.Padding = chartTheme, new(true), 0.85, charts.NewBox(8, 20, 24, 8)
	o.CategoryAxis = charts.CategoryAxisOption{Labels: labels, LabelCount: min(len(labels), 3), LabelFontStyle: font}
	o.ValueAxis = []charts.ValueAxisOption{{
		Min: new(0.0), Max: new(float64(2 * nice(max((top+1)/2, 1)))), LabelCount: 3, LabelFontStyle: font,
		ValueFormatter: func(v float64) string { return strings.ReplaceAll(humanize.SIWithDigits(v, 1, ""), " ", "") },
	}}
	p := charts.NewPainter(charts.PainterOptions{OutputFormat: charts.ChartOutputSVG, Width: 840, Height: 300, Theme: chartTheme})
	if err := p.BarChart(o); err != nil {
		return "", err
	}
	drawn, err := p.Bytes()
	if err != nil {
		return "", err
	}
	svg := inlineStyle.ReplaceAllStringFunc(string(drawn), func(style string) string {
		for class, mark := range chartClasses {
			if strings.Contains(style, mark.String()) {
				return `class="` + class + `"`
			}
		}
		return ""
	})
	_, svg, _ = strings.Cut(svg, " viewBox=")
	// Only dates and numbers are in it.
	return template.HTML(`<svg role="img" aria-label="` + s.description() + `" viewBox=` + svg), nil
}
