/* What the machine allows this process. */
#ifndef FRIT_BASE_MACHINE_H
#define FRIT_BASE_MACHINE_H

/* The processors in the affinity mask, or fewer if a cgroup's quota pays for fewer. */
int frit_usable_processors(void);
/* The least quota, in processors rounded up, of the cgroups in the file `membership` (as /proc/self/cgroup is) and of
 * their ancestors, which are mounted under `root`. INT_MAX if there is none. */
int frit_cgroup_processors(const char *membership, const char *root);

#endif
