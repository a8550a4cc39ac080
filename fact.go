package aforo

// Facts are what a decision learned from things that no log keeps: cookies,
// DNS, the body. They travel among an event's keys, so that a replay reaches
// the same verdict. Their names are part of the access log's format.
const (
	factCrawler   = "aforo.crawler"
	factPreflight = "aforo.preflight"
	factRejected  = "aforo.rejected"
	factDevice    = "aforo.device." // and the rule's name
	factPass      = "aforo.pass."   // and the limit's id
	factRoute     = "aforo.route."  // and the pattern
)

// fact returns what find finds, once for the request. In a replay it returns
// what the log says, if it does.
func (e *evaluation) fact(name string, find func() string) (value string, known bool) {
	if e.req.Door == DoorLog {
		return e.supplied(name)
	}
	for _, kv := range e.facts {
		if kv.Name == name {
			return kv.Value, true
		}
	}
	value = find()
	e.facts = append(e.facts, Key(name, value))
	return value, true
}

// flag is fact for a yes or a no.
func (e *evaluation) flag(name string, find func() bool) bool {
	value, _ := e.fact(name, func() string {
		if find() {
			return "yes"
		}
		return ""
	})
	return value != ""
}
