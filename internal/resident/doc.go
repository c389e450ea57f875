// Package resident keeps a large program's resident size near what it uses.
// Each package that is initialised touches a page or two of the binary, and
// Linux maps many more around each, so much of the file is resident before main.
package resident
