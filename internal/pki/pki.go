// Package pki makes a cluster's keys, signs with them, and takes them through the stages of a rotation.
package pki

import (
	"crypto"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/rsa"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"
)

const (
	authorityLifetime = 10 * 365 * 24 * time.Hour
	// Certificates start in the past, for servers whose clock is behind ours.
	clockSkew = 5 * time.Minute
	// RSA is the one algorithm that every consumer of these keys accepts.
	rsaBits         = 2048
	encryptionBytes = 32
)

// Pair is a certificate or public key, and its private key, in PEM.
type Pair struct {
	Public  string `json:"public"`
	Private string `json:"private"`
}

// Roots are one key of each kind.
type Roots struct {
	Kubernetes     Pair `json:"kubernetes"`
	Etcd           Pair `json:"etcd"`
	FrontProxy     Pair `json:"frontProxy"`
	ServiceAccount Pair `json:"serviceAccount"`
	// Encryption is the key for Secrets at rest. Its name is stored with each, and is empty for a cluster's first key.
	Encryption     []byte `json:"encryption"`
	EncryptionName string `json:"encryptionName,omitempty"`
}

// Keys are the roots of a cluster's trust. A rotation replaces them only when it ends.
type Keys struct {
	Roots
	// Retired keys still decrypt, so that old snapshots of etcd stay readable. The newest is first.
	Retired []EncryptionKey `json:"retired,omitempty"`
	// Generation grows whenever machines are to be handed something else.
	Generation int       `json:"generation,omitempty"`
	Needs      Needs     `json:"needs,omitzero"`
	Rotation   *Rotation `json:"rotation,omitempty"`
}

// Needs are the oldest generations with which machines may stay.
type Needs struct {
	Members int `json:"members,omitempty"`
	Workers int `json:"workers,omitempty"`
}

// Generate makes the keys of a new cluster.
func Generate(now time.Time) (Keys, error) {
	roots, err := Roots{}.renewed(Everything, 0, now)
	return Keys{Roots: roots}, err
}

// renewed has new keys in place of the subject's. Their names carry the generation, unless that is zero.
func (r Roots) renewed(subject Subject, generation int, now time.Time) (Roots, error) {
	var serial string
	if generation > 0 {
		serial = strconv.Itoa(generation)
	}
	var errs [4]error
	// An RSA key takes tens of milliseconds.
	var group sync.WaitGroup
	if subject.Covers(Authorities) {
		group.Go(func() {
			r.Kubernetes, errs[0] = newAuthority(pkix.Name{CommonName: "kubernetes", SerialNumber: serial}, now)
		})
		group.Go(func() { r.Etcd, errs[1] = newAuthority(pkix.Name{CommonName: "etcd-ca", SerialNumber: serial}, now) })
		group.Go(func() {
			r.FrontProxy, errs[2] = newAuthority(pkix.Name{CommonName: "front-proxy-ca", SerialNumber: serial}, now)
		})
	}
	if subject.Covers(ServiceAccountKey) {
		group.Go(func() { r.ServiceAccount, errs[3] = newSigningKey() })
	}
	group.Wait()
	if subject.Covers(SecretsKey) {
		r.Encryption = make([]byte, encryptionBytes)
		_, _ = rand.Read(r.Encryption) // It never fails.
		if serial != "" {
			r.EncryptionName = firstEncryptionName + "-" + serial
		}
	}
	if err := errors.Join(errs[:]...); err != nil {
		return Roots{}, fmt.Errorf("generating the cluster's keys: %w", err)
	}
	return r, nil
}

// Check fails unless every key is whole and matches its public half, so that
// damaged keys are never published over good ones.
func (k Keys) Check() error {
	if slices.ContainsFunc(k.Retired, func(key EncryptionKey) bool { return !key.whole() }) {
		return errors.New("a retired key for Secrets is missing")
	}
	if r := k.Rotation; r != nil {
		if !slices.Contains(r.Subject.Stages(), r.Stage) {
			return fmt.Errorf("a rotation of %q has no stage %q", r.Subject, r.Stage)
		}
		if err := r.Next.check(); err != nil {
			return fmt.Errorf("among the rotation's new keys: %w", err)
		}
	}
	return k.check()
}

func (r Roots) check() error {
	if !r.encryptionKey().whole() {
		return errors.New("the key for Secrets is missing")
	}
	for _, authority := range []Pair{r.Kubernetes, r.Etcd, r.FrontProxy} {
		if _, err := authority.load(); err != nil {
			return err
		}
	}
	if block, _ := pem.Decode([]byte(r.ServiceAccount.Private)); block != nil {
		key, _ := x509.ParsePKCS8PrivateKey(block.Bytes)
		if signer, ok := key.(crypto.Signer); ok {
			if pair, err := signingPair(signer); err == nil && pair.Public == r.ServiceAccount.Public {
				return nil
			}
		}
	}
	return errors.New("the service-account key is not a matching pair")
}

func (p Pair) load() (tls.Certificate, error) {
	authority, err := tls.X509KeyPair([]byte(p.Public), []byte(p.Private))
	if err != nil {
		return authority, fmt.Errorf("reading a certificate authority: %w", err)
	}
	return authority, nil
}

// Certificate parses the first certificate of the public half.
func (p Pair) Certificate() (*x509.Certificate, error) {
	block, _ := pem.Decode([]byte(p.Public))
	if block == nil {
		return nil, errors.New("the certificate is not in PEM")
	}
	return x509.ParseCertificate(block.Bytes)
}

// IssueClient signs a certificate by which the Kubernetes API knows a user. Every member accepts it, at any stage of a rotation.
func (k Keys) IssueClient(user, group string, now time.Time, lifetime time.Duration) (Pair, error) {
	signers, _ := k.inUse()
	return signers.Kubernetes.IssueClient(user, group, now, lifetime)
}

// IssueClient signs a user's certificate with this authority.
func (p Pair) IssueClient(user, group string, now time.Time, lifetime time.Duration) (Pair, error) {
	authority, err := p.load()
	if err != nil {
		return Pair{}, err
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return Pair{}, fmt.Errorf("generating a client key: %w", err)
	}
	return sign(&x509.Certificate{
		Subject:     pkix.Name{CommonName: user, Organization: []string{group}},
		NotBefore:   now.Add(-clockSkew),
		NotAfter:    now.Add(lifetime),
		KeyUsage:    x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth},
	}, key, authority.Leaf, authority.PrivateKey)
}

func newAuthority(name pkix.Name, now time.Time) (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, rsaBits)
	if err != nil {
		return Pair{}, err
	}
	template := &x509.Certificate{
		Subject:               name,
		NotBefore:             now.Add(-clockSkew),
		NotAfter:              now.Add(authorityLifetime),
		KeyUsage:              x509.KeyUsageCertSign | x509.KeyUsageDigitalSignature,
		BasicConstraintsValid: true,
		IsCA:                  true,
	}
	return sign(template, key, template, key)
}

func newSigningKey() (Pair, error) {
	key, err := rsa.GenerateKey(rand.Reader, rsaBits)
	if err != nil {
		return Pair{}, err
	}
	return signingPair(key)
}

func signingPair(key crypto.Signer) (Pair, error) {
	public, err := x509.MarshalPKIXPublicKey(key.Public())
	if err != nil {
		return Pair{}, err
	}
	return encode("PUBLIC KEY", public, key)
}

func sign(template *x509.Certificate, key crypto.Signer, issuer *x509.Certificate, issuerKey crypto.PrivateKey) (Pair, error) {
	certificate, err := x509.CreateCertificate(rand.Reader, template, issuer, key.Public(), issuerKey)
	if err != nil {
		return Pair{}, fmt.Errorf("signing a certificate for %s: %w", template.Subject.CommonName, err)
	}
	return encode("CERTIFICATE", certificate, key)
}

func encode(publicType string, public []byte, key crypto.Signer) (Pair, error) {
	private, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		return Pair{}, err
	}
	return Pair{
		Public:  string(pem.EncodeToMemory(&pem.Block{Type: publicType, Bytes: public})),
		Private: string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})),
	}, nil
}
