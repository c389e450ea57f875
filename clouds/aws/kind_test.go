package aws

import (
	"reflect"
	"slices"
	"testing"
	"unsafe"

	"keelson/clouds"
)

// changeEach calls visit once for each field of a spec, nested ones too, with only that field changed.
func changeEach(value reflect.Value, path string, visit func(path string)) {
	if value.Kind() == reflect.Struct && value.Type() != reflect.TypeFor[clouds.Ref]() {
		for i := range value.NumField() {
			field := value.Field(i)
			settable := reflect.NewAt(field.Type(), unsafe.Pointer(field.UnsafeAddr())).Elem()
			changeEach(settable, path+"."+value.Type().Field(i).Name, visit)
		}
		return
	}
	before := reflect.New(value.Type()).Elem()
	before.Set(value)
	switch value.Kind() {
	case reflect.String:
		value.SetString("changed")
	case reflect.Bool:
		value.SetBool(true)
	case reflect.Int, reflect.Int32, reflect.Int64:
		value.SetInt(7)
	case reflect.Slice:
		value.Set(reflect.MakeSlice(value.Type(), 1, 1))
	case reflect.Map:
		value.Set(reflect.MakeMap(value.Type()))
		value.SetMapIndex(reflect.ValueOf("key"), reflect.Zero(value.Type().Elem()))
	case reflect.Func:
		value.Set(reflect.MakeFunc(value.Type(), nil))
	case reflect.Pointer:
		value.Set(reflect.New(value.Type().Elem()))
	default:
		value.Set(reflect.ValueOf(wanted("Kind", "changed")))
	}
	visit(path)
	value.Set(before)
}

// checkKind is a method so that the test reaches every kind in kinds, whatever its spec.
func (k kind[S]) checkKind(t *testing.T, notSettings []string) {
	var spec S
	if rule, ok := any(&spec).(*securityGroupRule); ok {
		rule.ports = tcpPort(22)
	}
	unchanged := k.fields(spec)
	changeEach(reflect.ValueOf(&spec).Elem(), k.name, func(path string) {
		if shows := !reflect.DeepEqual(k.fields(spec), unchanged); shows == slices.Contains(notSettings, path) {
			t.Errorf("a change to %s showing in the field table: %v", path, shows)
		}
	})
	for _, field := range unchanged {
		switch field.Value.(type) {
		case string, bool, int32, []string, map[string]string, clouds.Ref, []clouds.Ref:
		default:
			t.Errorf("%s.%s is a %T, which the engine can't compare", k.name, field.Path, field.Value)
		}
		if field.Mode == clouds.InPlace && k.update == nil {
			t.Errorf("%s.%s changes in place, and the kind has no update", k.name, field.Path)
		}
	}
	if k.delete == nil && !k.traits.Shared {
		t.Errorf("%s can't be deleted", k.name)
	}
}

func TestEveryFieldOfEveryKindShowsInTheDiff(t *testing.T) {
	// These are what a kind carries along to make its calls.
	notSettings := []string{
		"LaunchTemplate.version", "AutoScalingGroup.unused", "RouteTableAssociation.handle", "SecurityGroupRule.peerAccount", "NATAddress.networkInterface",
		"NodeFile.content", "NodeConfig.content", "Roster.content", "Bookmark.content", "DiscoveryDocument.content", "Agent.Agent.File",
	}
	for _, k := range kinds() {
		k.(interface{ checkKind(*testing.T, []string) }).checkKind(t, notSettings)
	}
}
