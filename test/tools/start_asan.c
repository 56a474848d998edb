/*
 * Preloaded after AddressSanitizer's runtime, to start it before any other library's constructor.
 * Otherwise the first malloc starts it, which in the server comes from inside gettext. Starting
 * takes gettext's lock again and spoils it, and the server then hangs.
 */
void __asan_init(void);

__attribute__((constructor)) static void start_asan(void)
{
    __asan_init();
}
