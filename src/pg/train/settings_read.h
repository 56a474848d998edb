/* Which of a session's settings a query can read, through its views, policies and functions. */
#ifndef MLC_PG_TRAIN_SETTINGS_READ_H
#define MLC_PG_TRAIN_SETTINGS_READ_H

typedef struct NamedSetting {
    const char *name; /* in lower case */
    bool tells_empty; /* from unset, since it is not inside nullif(..., '') */
} NamedSetting;

/* Start it zeroed. */
typedef struct SettingsRead {
    List *named;       /* of NamedSetting: the constants that are given to current_setting */
    bool may_read_any; /* it computes a name, or calls code that cannot be followed */
    bool reads_session_user;
} SettingsRead;

/* Adds what a query reads as the current role. It is parsed, but not run. */
void find_settings_read(const char *sql, SettingsRead *read);

#endif
