package local

// NewCopying is New on a machine that has no overlays.
func NewCopying(opts Options) *Runner {
	r := newRunner(opts)
	r.prepare = (&bubblewrap{opts: r.opts, probed: true}).prepare
	return r
}
