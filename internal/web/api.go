package web

import (
	"encoding/json"
	"errors"
	"io"
	"net/http"

	"github.com/crucible-dev/crucible/internal/view"
)

// maxArguments has room for the largest profile, with its defaults filled in, and its manifests.
const maxArguments = 8 << 20

// routeAPI serves each query at /api/NAME. GET asks with the defaults; POST carries arguments, and is as read-only.
func (s *Server) routeAPI(mux *http.ServeMux) {
	for _, endpoint := range view.Endpoints() {
		answer := func(w http.ResponseWriter, r *http.Request) {
			args, err := io.ReadAll(http.MaxBytesReader(w, r.Body, maxArguments))
			if err != nil {
				refuse(w, http.StatusRequestEntityTooLarge, "read the arguments: "+err.Error())
				return
			}
			if r.URL.RawQuery != "" {
				refuse(w, http.StatusBadRequest, "arguments go in the body of a POST, as JSON")
				return
			}
			body, err := endpoint.AnswerJSON(r.Context(), s.local, args)
			if err != nil {
				refuse(w, s.statusOf(err), err.Error())
				return
			}
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write(append(body, '\n')) // the asker may have gone
		}
		mux.HandleFunc("GET /api/"+endpoint.Name(), answer)
		mux.HandleFunc("POST /api/"+endpoint.Name(), answer)
	}
}

func refuse(w http.ResponseWriter, status int, why string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(view.Refusal{Error: why}) // the asker may have gone
}

// statusOf also logs an error that is not the asker's.
func (s *Server) statusOf(err error) int {
	switch {
	case errors.As(err, &view.UntrackedError{}):
		return http.StatusNotFound
	case errors.As(err, &view.ArgumentError{}):
		return http.StatusBadRequest
	default:
		s.Log.Error("cannot answer a query", "error", err)
		return http.StatusInternalServerError
	}
}
