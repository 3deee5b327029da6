package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
)

// spread is a figure's median and range.
type spread struct{ median, least, most float64 }

func (m results) spread(r row, who string) spread {
	var values []float64
	for _, figures := range m[r.contest(who)] {
		value, _ := figures[r.field].(float64)
		values = append(values, value)
	}
	slices.Sort(values)
	n := len(values)
	return spread{(values[(n-1)/2] + values[n/2]) / 2, values[0], values[n-1]}
}

// advantage is how many times better tickq's median is than the peer's.
func (m results) advantage(r row, peer string) float64 {
	ratio := m.spread(r, "tickq").median / m.spread(r, peer).median
	if r.rate {
		return ratio
	}
	return 1 / ratio
}

func number(x float64) string {
	if x < 100 {
		return strconv.FormatFloat(x, 'f', 1, 64)
	}
	if whole := int(math.Round(x)); whole >= 1000 {
		return fmt.Sprintf("%d,%03d", whole/1000, whole%1000)
	}
	return strconv.FormatFloat(x, 'f', 0, 64)
}

func table(m results, contestants []string) string {
	header := slices.Concat([]string{"Figure"}, contestants)
	for _, peer := range contestants[1:] {
		header = append(header, "Times better than "+peer)
	}
	lines := [][]string{header, slices.Repeat([]string{"---"}, len(header))}
	for _, r := range rows {
		cells := []string{r.label}
		for _, who := range contestants {
			s := m.spread(r, who)
			cells = append(cells, fmt.Sprintf("%s (%s–%s)", number(s.median), number(s.least), number(s.most)))
		}
		for _, peer := range contestants[1:] {
			cells = append(cells, fmt.Sprintf("%.2f", m.advantage(r, peer)))
		}
		lines = append(lines, cells)
	}
	var text strings.Builder
	for _, cells := range lines {
		fmt.Fprintf(&text, "| %s |\n", strings.Join(cells, " | "))
	}
	return text.String()
}

// drawChart gives each figure a pair of bars, on a scale of its own.
func drawChart(m results, peer string) string {
	const left, width, pitch = 250, 360, 40
	var svg strings.Builder
	fmt.Fprintf(&svg, `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 740 %d" font-family="sans-serif" font-size="12" fill="#222">`+"\n", len(rows)*pitch+16)
	svg.WriteString(`<rect width="100%" height="100%" fill="#fff"/>` + "\n")
	for i, r := range rows {
		top, better := 10+i*pitch, map[bool]string{true: "more", false: "less"}[r.rate]
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end">%s</text>`, left-10, top+12, strings.ReplaceAll(r.label, "`", ""))
		fmt.Fprintf(&svg, `<text x="%d" y="%d" text-anchor="end" font-size="10" fill="#666">%s is better</text>`+"\n", left-10, top+26, better)
		longest := max(m.spread(r, "tickq").median, m.spread(r, peer).median)
		for j, who := range []string{"tickq", peer} {
			value := m.spread(r, who).median
			length := value / longest * width
			fmt.Fprintf(&svg, `<rect x="%d" y="%d" width="%.0f" height="13" fill="%s"/><text x="%.0f" y="%d">%s %s</text>`+"\n",
				left, top+j*15, length, []string{"#1f6feb", "#b1b8c0"}[j], left+length+6, top+j*15+11, number(value), who)
		}
	}
	return svg.String() + "</svg>\n"
}
