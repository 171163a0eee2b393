/* The agent's own files on the guest's disk. */
#pragma once

#define OWN_DIR "/etc/paddock"
#define OWN_RESOLV_CONF OWN_DIR "/resolv.conf"
#define OWN_AUTHORITY OWN_DIR "/ca.crt"
#define OWN_BUNDLE OWN_DIR "/ca-bundle.crt" /* a link to the image's, wherever that is */
#define OWN_TRUSTSTORE OWN_DIR "/truststore.p12"
#define OWN_ENVIRONMENT OWN_DIR "/environment"
