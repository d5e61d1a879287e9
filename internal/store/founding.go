package store

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"go.etcd.io/bbolt"
	"go.etcd.io/etcd/api/v3/version"
	"go.etcd.io/etcd/client/pkg/v3/fileutil"
	"go.etcd.io/etcd/server/v3/storage/datadir"
	"go.etcd.io/etcd/server/v3/storage/schema"
	"go.etcd.io/etcd/server/v3/storage/wal"
)

func (c Config) etcdDir() string { return filepath.Join(c.DataDir, "etcd") }

// errLostData refuses to start a member afresh under its old identity.
//
// Raft counts on a member to remember its votes and the entries that it acknowledged.
// One that forgot could elect a leader that lacks acknowledged writes. It is found out in
// two ways: whoever starts it says that it has run before, or another member says so.
// TestWipedMemberRefusesAndNamesTheRemedy guards both.
func errLostData(c Config) error {
	return fmt.Errorf("%s has been a member before, but its data is gone from %s, and it must not vote as if it remembered: "+
		"`skiff member replace %[1]s` mends it while a majority runs, and `skiff snapshot restore FILE` if there is none", c.Name, c.DataDir)
}

// prepareFolder readies the folder of a member that starts for the first time, and
// refuses one that has lost its Raft log, its file or both.
func prepareFolder(c Config) error {
	file := datadir.ToBackendFileName(c.etcdDir())
	switch hasFile, hasLog := fileutil.Exist(file), wal.Exist(datadir.ToWALDir(c.etcdDir())); {
	case hasFile && hasLog:
		return nil
	case hasFile || hasLog || c.HasRun:
		return errLostData(c)
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o700); err != nil {
		return err
	}
	return markVersion(file)
}

// markVersion makes etcd's file, with the version of its layout in it. etcd leaves that
// out of a new file, and works it out later from the Raft term. If it tries before the
// term has been flushed there, it logs an error, and tries again after seconds.
func markVersion(file string) error {
	db, err := bbolt.Open(file, 0o600, &bbolt.Options{NoSync: true, NoGrowSync: true}) // etcd syncs it before it has a log
	if err != nil {
		return err
	}
	err = db.Update(func(tx *bbolt.Tx) error {
		meta, err := tx.CreateBucket(schema.Meta.Name())
		if err != nil {
			return err
		}
		return meta.Put(schema.MetaStorageVersionName, []byte(version.Cluster(version.Version)+".0"))
	})
	return errors.Join(err, db.Close())
}
