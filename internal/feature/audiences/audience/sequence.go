package audience

// advanceSequenceSQL comes before any statement that inserts deliveries. It moves their sequence up to the clock, in microseconds.
// A restore or a failover that loses commits takes the sequence back, but not the clock, so no sequence or id is used twice.
//
// setval could take the sequence back under a concurrent insert, so it needs the lock that each inserting transaction shares.
// If that lock is taken, its holder has just advanced the sequence. The rollback frees the lock, and does not undo setval.
const advanceSequenceSQL = `
	savepoint advance;
	select case when next is not null then setval(name, greatest(next, (extract(epoch from clock_timestamp()) * 1e6)::int8)) end
	from pg_get_serial_sequence('sluice.delivery', 'id') name,
		lateral (select case when pg_try_advisory_xact_lock` + sequenceLock + ` then nextval(name) end offset 0) taken (next);
	rollback to advance; release advance;
	select pg_advisory_xact_lock_shared` + sequenceLock + `;`

const sequenceLock = `('sluice.delivery'::regclass::oid::int4, 0)`
