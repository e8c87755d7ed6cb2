/* Removes the soname of a shared object, in place.
 *
 * The library puts Level Zero first when it is loaded as libmlir_levelzero_runtime.so. A linked
 * program asks for the soname, so a link would lose that name; without a soname it is kept. */
#include <elf.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>

static int drop_from(Elf64_Dyn *entries, size_t count) {
  size_t at;
  for (at = 0; at < count; ++at) {
    if (entries[at].d_tag == DT_SONAME) {
      /* The table ends with DT_NULL, which moves up too. */
      memmove(&entries[at], &entries[at + 1], (count - at - 1) * sizeof *entries);
      return 1;
    }
  }
  return 0;
}

static int drop_soname(char *image) {
  const Elf64_Ehdr *header = (void *)image;
  const Elf64_Phdr *segments = (void *)(image + header->e_phoff);
  size_t at;
  for (at = 0; at < header->e_phnum; ++at)
    if (segments[at].p_type == PT_DYNAMIC)
      return drop_from((void *)(image + segments[at].p_offset),
                       segments[at].p_filesz / sizeof(Elf64_Dyn));
  return 0;
}

int main(int count, char **arguments) {
  struct stat status;
  char *image = MAP_FAILED;
  int file;
  if (count != 2) {
    fputs("usage: drop_soname LIBRARY\n", stderr);
    return 2;
  }
  file = open(arguments[1], O_RDWR);
  if (file >= 0 && fstat(file, &status) == 0)
    image = mmap(NULL, (size_t)status.st_size, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (image == MAP_FAILED) {
    perror(arguments[1]);
    return 1;
  }
  if (memcmp(image, ELFMAG, SELFMAG) != 0 || !drop_soname(image)) {
    fprintf(stderr, "%s is not a shared object with a soname\n", arguments[1]);
    return 1;
  }
  return msync(image, (size_t)status.st_size, MS_SYNC) != 0;
}
