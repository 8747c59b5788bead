/* What a plugin says about itself is checked once, here, and trusted afterwards. */
#ifndef OLM_DEVICE_PLUGIN_TABLE_H
#define OLM_DEVICE_PLUGIN_TABLE_H

#include <olmem/plugin.h>

/* Copies a table of any version to one of ours. Returns what is wrong with it, or null. */
const char *olm_plugin_table_read(const ol_plugin_t *exported, ol_plugin_t *table);
/* Returns what is wrong with a device's description, or null. */
const char *olm_plugin_device_check(const ol_plugin_t *table, ol_plugin_device_info_t *info);

#endif
