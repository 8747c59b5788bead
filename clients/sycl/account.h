#ifndef OLM_UR_ACCOUNT_H
#define OLM_UR_ACCOUNT_H

/* Prints the peak of each default pool that was used, if `olmem run --stats` has asked for that. */
void olm_ur_account_print(void);

#endif
