package provision

import "time"

// SetCacheTimes lets a test shorten the times of the caches.
func (p *Provisioner) SetCacheTimes(settle, fullCheck time.Duration) {
	p.settleTime, p.fullCheckInterval = settle, fullCheck
}
