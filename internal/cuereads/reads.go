// Package cuereads works out from its syntax which parts of an input some CUE
// can read. Given only those, it evaluates sooner, and clusters that differ
// elsewhere share one result. Whatever is not understood counts as reading everything.
package cuereads

// Reads is the part of a value that can be read. A nil Reads is all of it.
type Reads struct {
	whole bool
	named map[string]*Reads
	// each is what is read of every item of a list, or field of a struct.
	each *Reads
}

func (r *Reads) field(name string) *Reads {
	if r.named == nil {
		r.named = map[string]*Reads{}
	}
	if r.named[name] == nil {
		r.named[name] = &Reads{}
	}
	return r.named[name]
}

func (r *Reads) member() *Reads {
	if r.each == nil {
		r.each = &Reads{}
	}
	return r.each
}

// IsWhole reports whether nothing can be left out.
func (r *Reads) IsWhole() bool { return r == nil || r.whole }

// Of gives the part of decoded JSON that can be read. It shares memory with the data.
func (r *Reads) Of(data any) any { return project(data, []*Reads{r}) }

func project(data any, all []*Reads) any {
	var each []*Reads
	for _, r := range all {
		if r.IsWhole() {
			return data
		}
		if r.each != nil {
			each = append(each, r.each)
		}
	}
	switch data := data.(type) {
	case map[string]any:
		return projectFields(data, all, each)
	case []any:
		items := make([]any, len(data))
		for i, item := range data {
			items[i] = project(item, each)
		}
		return items
	}
	return data
}

func projectFields(data map[string]any, all, each []*Reads) map[string]any {
	fields := map[string]any{}
	for name, value := range data {
		inner := each[:len(each):len(each)]
		for _, r := range all {
			if named := r.named[name]; named != nil {
				inner = append(inner, named)
			}
		}
		if len(inner) > 0 {
			fields[name] = project(value, inner)
		}
	}
	return fields
}
