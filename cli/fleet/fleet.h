/* The local fleet's folder, and the settings that it remembers in fleet.json.
 *
 *   secrets/          root's: the CA and the originals of all keys
 *   services/<name>/  a service's settings and its copies of keys, readable by it alone
 *   public/           the authority of the gateway's certificate, for clients
 *   settings/         what the operator lays over those settings
 *   extra-cas/        more authorities that may sign the certificates of upstreams and registries
 *   postgres/ nats/   their data
 *   store/            the snapshots, unless they are in S3
 *   scratch/          what the template-builder is working on
 *   hosts/<host id>/  a host's VMs and snapshots
 *   join/             on a host that has joined another machine's fleet: what it got from that
 *   run/ logs/        which process each member is, and what it wrote
 *   images/           the guest images, unless they are elsewhere */
#pragma once

#include "common/base/arena.h"

#define FLEET_ADDRESS "127.0.0.1"
#define EXTRA_CAS_DIR "extra-cas"

enum { FLEET_FORMAT = 1, FLEET_MAX_HOSTS = 16, FLEET_MAX_REPLICAS = 4, FLEET_MAX_DIR_LENGTH = 72 };

/* Where each listener's port is in fleet.ports. The last two are the first host's, and the other
 * hosts' follow in pairs. */
enum {
    PORT_GATEWAY,
    PORT_SCHEDULER,
    PORT_NATS,
    PORT_BROKER,
    PORT_STORE,
    PORT_GOVERNOR,
    PORT_BUILDER,
    PORT_WORKER,
    PORT_EGRESS,
};
enum { PORTS_PER_HOST = 2 };
#define FLEET_PORT_COUNT(hosts) (PORT_WORKER + PORTS_PER_HOST * (hosts))
/* After those of all possible hosts, each further replica has the first PORT_WORKER again. */
#define REPLICA_PORTS(replica) (FLEET_PORT_COUNT(FLEET_MAX_HOSTS) + PORT_WORKER * ((replica)-1))
/* Last come those of the tool-gateway's replicas. */
#define PORT_TOOLS REPLICA_PORTS(FLEET_MAX_REPLICAS)

typedef struct fleet_settings {
    int hosts;
    int replicas;
    int pool_size;
    int runtime; /* a pd_vmm_wish */
    bool allow_emulation;
    const char *images_dir;
    const char *firecracker;                    /* NULL: wherever PATH has it */
    int ports[PORT_TOOLS + FLEET_MAX_REPLICAS]; /* 0 until one is picked */
    const char *address;   /* where hosts and services reach each other; NULL: FLEET_ADDRESS */
    const char *joined_as; /* if set, it is only this host, of a fleet that runs elsewhere */
} fleet_settings;

/* Whether some member of such a fleet listens on `ports[index]`. */
bool fleet_uses_port(const fleet_settings *settings, int index);

typedef struct fleet {
    pd_arena *arena; /* holds every string that is made for this fleet */
    const char *dir; /* absolute */
    bool exists;     /* false until its settings are first saved; till then they are the defaults */
    fleet_settings settings;
} fleet;

/* Reads the fleet at `dir`, or else at $PADDOCK_STATE_DIR or the default. It need not exist. */
int fleet_open(fleet *f, const char *dir, pd_arena *arena, pd_error *err);
int fleet_require_existing(const fleet *f, pd_error *err);
/* Fails for a host that has joined, which has neither the API nor its key. */
int fleet_require_api(const fleet *f, pd_error *err);
int fleet_save(fleet *f, pd_error *err);

/* Makes the folder and those in it. Refuses one that others may write to, and one where a new
 * fleet's files would replace somebody else's. */
int fleet_make_folders(const fleet *f, pd_error *err);

/* Removes a stopped fleet's files, except for its logs and images. */
int fleet_remove(const fleet *f, pd_error *err);

/* Waits until no other `up` or `down` works on the folder, which must exist, and reads the settings
 * again. Returns a descriptor that holds the lock until it is closed, or -1. */
int fleet_lock(fleet *f, pd_error *err);

/* An absolute path below the fleet's folder. */
char *fleet_path(const fleet *f, const char *format, ...) PD_PRINTF(2, 3);
const char *fleet_templates_dir(const fleet *f);
const char *fleet_url(const fleet *f);
/* Where every member listens but the api-gateway. */
const char *fleet_address(const fleet *f);

/* `path` from the root, with links resolved as far as it exists. */
const char *absolute_path(pd_arena *arena, const char *path);
