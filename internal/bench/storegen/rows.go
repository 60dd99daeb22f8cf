package storegen

import "fmt"

const snapshot = "20e50a07feffafe7699bf38ff4027a606f406eaa"

// writeV1 logs each record once. A real log is larger, with every state that
// a record went through.
func (g *generator) writeV1(s session) {
	g.insertSession("session", "1.19.5", s)
	seq := -1
	log := func(kind, data string) {
		seq++
		g.exec(`INSERT INTO event VALUES (?, ?, ?, ?, ?)`, g.id("evt"), s.id, seq, kind, data)
	}
	message := func(created int64, format string, args ...any) string {
		id, data := g.id("msg"), fmt.Sprintf(format, args...)
		g.exec(`INSERT INTO message VALUES (?, ?, ?3, ?3, ?)`, id, s.id, created, data)
		log("message.updated.1", fmt.Sprintf(`{"sessionID":%q,"info":{"id":%q,"sessionID":%[1]q,%[3]s}`, s.id, id, data[1:]))
		return id
	}
	part := func(message string, created int64, format string, args ...any) {
		id, data := g.id("prt"), fmt.Sprintf(format, args...)
		g.exec(`INSERT INTO part VALUES (?, ?, ?, ?4, ?4, ?)`, id, message, s.id, created, data)
		log("message.part.updated.1", fmt.Sprintf(`{"sessionID":%q,"part":{"id":%q,"sessionID":%[1]q,"messageID":%[3]q,%s,"time":%d}`, s.id, id, message, data[1:], created))
	}
	var user string
	for _, c := range s.steps {
		if at := c.created - 10; c.prompt != "" {
			user = message(at, `{"role":"user","time":{"created":%d},"agent":"build","model":{"providerID":%q,"modelID":%q},"summary":{"diffs":[]}}`, at, s.provider, s.model)
			part(user, at, `{"type":"text","text":%s}`, quote(c.prompt))
		}
		id := message(c.created, `{"parentID":%q,"role":"assistant","mode":"build","agent":"build","path":{"cwd":%s,"root":%[2]s},`+
			`"cost":%v,"tokens":%s,"modelID":%q,"providerID":%q,"time":{"created":%d,"completed":%d},"finish":%q}`,
			user, quote(g.Directory), c.cost, c.tokens(), s.model, s.provider, c.created, c.completed, c.finish())
		times := fmt.Sprintf(`{"start":%d,"end":%d}`, c.created, c.completed)
		part(id, c.created, `{"snapshot":%q,"type":"step-start"}`, snapshot)
		part(id, c.created, `{"type":"text","text":%s,"time":%s}`, quote(c.text), times)
		if c.command != "" {
			part(id, c.created, `{"type":"tool","tool":"bash","callID":%q,"state":{"status":"completed","input":{"command":%q},"output":%s,`+
				`"metadata":{"output":%[3]s,"exit":0,"truncated":false},"title":%[2]q,"time":%[4]s}}`, g.id("call"), c.command, quote(c.output), times)
		}
		part(id, c.completed, `{"reason":%q,"snapshot":%q,"type":"step-finish","tokens":%s,"cost":%v}`, c.finish(), snapshot, c.tokens(), c.cost)
	}
	g.exec(`INSERT INTO event_sequence VALUES (?, ?, NULL)`, s.id, seq)
}

func (g *generator) writeV2(s session) {
	g.insertSession("session_v2", "2.2.5", s)
	seq := 0
	row := func(kind string, created int64, format string, args ...any) {
		seq += 1 + g.random.IntN(8)
		g.exec(`INSERT INTO session_message VALUES (?, ?, ?, ?, ?5, ?5, ?)`, g.id("msg"), s.id, kind, seq, created, fmt.Sprintf(format, args...))
	}
	for _, c := range s.steps {
		if at := c.created - 10; c.prompt != "" {
			row("user", at, `{"time":{"created":%d},"text":%s}`, at, quote(c.prompt))
		}
		times := fmt.Sprintf(`{"created":%d,"completed":%d}`, c.created, c.completed)
		content := fmt.Sprintf(`{"type":"text","text":%s}`, quote(c.text))
		if c.command != "" {
			content += fmt.Sprintf(`,{"type":"tool","id":%q,"name":"shell","executed":false,"state":{"status":"completed","input":{"command":%q},`+
				`"content":[{"type":"text","text":%s}],"metadata":{"status":"completed","truncated":false,"exit":0}},"time":%s}`, g.id("call"), c.command, quote(c.output), times)
		}
		row("assistant", c.created, `{"time":%s,"agent":"build","model":{"id":%q,"providerID":%q,"variant":"default"},"content":[%s],`+
			`"snapshot":{"start":%q,"end":%[5]q,"files":[]},"finish":%q,"cost":%v,"tokens":%s}`, times, s.model, s.provider, content, snapshot, c.finish(), c.cost, c.tokens())
		if c.command == "" {
			row("idle", c.completed, `{"time":{"created":%d},"outcome":"succeeded"}`, c.completed)
		}
	}
	g.exec(`INSERT INTO event_sequence VALUES (?, ?, NULL)`, s.id, seq)
}
