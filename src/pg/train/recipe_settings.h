/*
 * The settings under which a recipe's queries run again, so that they read the same rows.
 *
 * Each of these overrides those before it: the server's configuration; ALTER DATABASE and ALTER
 * ROLE for the queries' role; what the recipe kept of its first session; the option "settings".
 * Nothing that can change a result comes from the session that starts a rerun.
 */
#ifndef MLC_PG_TRAIN_RECIPE_SETTINGS_H
#define MLC_PG_TRAIN_RECIPE_SETTINGS_H

#include "pg/catalog/recipe.h"
#include "pg/train/settings_read.h"

/* For a new query: notes all of this session that it might depend on. */
void recipe_capture_session(Recipe *recipe);

/* Drops what the queries cannot read, since a setting may hold a secret. */
void recipe_keep_settings_read(Recipe *recipe, const SettingsRead *read);

/* These last until restore_caller, and expect become_restricted to have been called. */
void apply_login_settings(bool is_own_session); /* those of ALTER DATABASE and ALTER ROLE */
void recipe_replace_session_settings(const Recipe *recipe, bool is_job);
void recipe_apply_settings_option(const Recipe *recipe);

/* After those two: fails if the queries read something that is not as it first was. */
void recipe_check_settings_read(const Recipe *recipe, const SettingsRead *read, bool is_rerun);

/* Fails unless each value of the option "settings" is a scalar. */
void recipe_check_settings_option(const Recipe *recipe);

#endif
