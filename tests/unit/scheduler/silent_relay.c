/* Every test of this folder links this, so that events stay in the outbox. */
struct relay;

/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the linker's name */
void __wrap_relay_notify(struct relay *relay);
void __wrap_relay_notify(struct relay *relay)
{
    (void)relay;
}
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
