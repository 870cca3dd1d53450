package state

import (
	"context"
	"sync"

	"github.com/jmoiron/sqlx"
)

// connection keeps its statements, since compiling one costs several times what running it does.
type connection struct {
	conn     *sqlx.Conn
	prepared map[string]*sqlx.Stmt
}

func newConnection(db *sqlx.DB) (*connection, error) {
	conn, err := db.Connx(context.Background())
	if err != nil {
		return nil, err
	}
	return &connection{conn, map[string]*sqlx.Stmt{}}, nil
}

func (c *connection) prepare(query string) (stmt *sqlx.Stmt, err error) {
	if stmt = c.prepared[query]; stmt == nil {
		if stmt, err = c.conn.PreparexContext(context.Background(), query); err == nil {
			c.prepared[query] = stmt
		}
	}
	return stmt, err
}

func (c *connection) close() {
	for _, stmt := range c.prepared {
		stmt.Close()
	}
	c.conn.Close()
}

const idleReaders = 2

// pool holds the readers' connections between uses. database/sql's own would drop their statements.
type pool struct {
	mu   sync.Mutex
	idle []*connection
	most int
}

func (p *pool) take(db *sqlx.DB) (*connection, error) {
	p.mu.Lock()
	if n := len(p.idle) - 1; n >= 0 {
		defer p.mu.Unlock()
		c := p.idle[n]
		p.idle = p.idle[:n]
		return c, nil
	}
	p.mu.Unlock()
	return newConnection(db)
}

func (p *pool) giveBack(c *connection, sound bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if sound && len(p.idle) < p.most {
		p.idle = append(p.idle, c)
	} else {
		c.close()
	}
}

func (p *pool) close() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, c := range p.idle {
		c.close()
	}
	p.idle, p.most = nil, 0
}
