package provision

import (
	"context"
	"errors"
	"fmt"
	"reflect"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/hookjet/hookjet/consumer/shared/natsio"
	"github.com/hookjet/hookjet/internal/store/streammeta"
)

// ensure creates or repairs one stream. Most streams need no write, and the listing shows that without a call to NATS.
func (p *Provisioner) ensure(ctx context.Context, spec streamSpec) error {
	listed, exists := p.listing[spec.name]
	switch {
	case spec.isDeferred && !exists && p.listing != nil:
		return nil
	case listed != nil && spec.owner.MayUse(listed.Config) == nil && reflect.DeepEqual(spec.appliedTo(listed), listed.Config):
		return nil
	}
	write, err := p.plan(ctx, spec) // A stream that does not respond must not hold the lock.
	if write != nil {
		p.writeMu.Lock()
		defer p.writeMu.Unlock()
		write, err = p.plan(ctx, spec)
	}
	if write != nil {
		err = write()
	}
	if err != nil && !errors.As(err, new(streammeta.ConflictError)) {
		return fmt.Errorf("stream %s: %w", spec.name, err)
	}
	return err
}

// plan returns a function that creates or updates the stream. It returns nil if the stream already matches the spec.
func (p *Provisioner) plan(ctx context.Context, spec streamSpec) (func() error, error) {
	current, write := &jetstream.StreamInfo{}, p.JS.CreateStream
	stream, err := p.JS.Stream(ctx, spec.name)
	if err == nil {
		current, write = stream.CachedInfo(), p.JS.UpdateStream
		err = spec.owner.MayUse(current.Config)
	}
	if err != nil && !errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, err
	}
	config := spec.appliedTo(current)
	if reflect.DeepEqual(config, current.Config) {
		return nil, nil
	}
	return func() error {
		if err := p.checkQuota(ctx, config, streammeta.SizeOf(current.Config)); err != nil {
			return err
		}
		if err := p.guarantees.admit(append([]streamSpec{spec}, spec.admittedWith...)...); err != nil {
			return err
		}
		growth := config.MaxBytes - max(current.Config.MaxBytes, 0)
		err := p.guarantees.reserve(growth, config.Replicas)
		if err == nil {
			_, err = write(ctx, config)
		}
		if errors.Is(err, errPoolHoldsSpace) || natsio.CannotReserve(err) { // The pool gives way, and a later pass writes again.
			_ = natsio.RequestRoom(ctx, p.JS.Conn(), "", growth)
		}
		return err
	}, nil
}

// lookUp returns a stream from the listing, or from NATS if the listing lacks it.
func (p *Provisioner) lookUp(ctx context.Context, name string) (*jetstream.StreamInfo, error) {
	if listed := p.listing[name]; listed != nil {
		return listed, nil
	}
	stream, err := p.JS.Stream(ctx, name)
	if err != nil {
		return nil, err
	}
	return stream.CachedInfo(), nil
}
