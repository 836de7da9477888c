package mcp

// Remote says which component of which application the tool is.
func (t *RemoteTool) Remote() (protocol, application, start string) {
	return toolKind, t.Server.Target, t.Name
}

// Remote says which application a set of tools belongs to, under the server's name.
func (s *Server) Remote() (protocol, application, name string) { return toolKind, s.Target, s.Name }
