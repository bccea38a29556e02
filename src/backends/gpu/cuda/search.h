/* Finds NVIDIA's libraries, which pip puts in folders that the system does not search. */
#ifndef FRIT_BACKENDS_GPU_CUDA_SEARCH_H
#define FRIT_BACKENDS_GPU_CUDA_SEARCH_H

/* As `dlopen`. It takes the first of these that has the file: the process, LD_LIBRARY_PATH, NVIDIA's wheels, and the
 * system's folders. */
void *frit_open_cuda_file(const char *file);

/* The Python package calls this when it loads Frit, for each folder of packages that has a folder "nvidia". */
__attribute__((visibility("default"))) void frit_add_package_folder(const char *folder);

#endif
