/* Preloaded into a simulated program, so that the programs it starts are simulated too.
 *
 * The driver needs a newer C library than the system's, so each program is started through the
 * dynamic linker of the driver's tree. simulate.sh leaves that command's words in variables. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <elf.h>
#include <fcntl.h>
#include <limits.h>
#include <spawn.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

enum { ADDED_WORDS = 8 };

static char own_path[PATH_MAX];

/* The linker has put the program's path in the place of its own. */
__attribute__((constructor)) static void remember_own_path(void) {
  if (realpath((const char *)getauxval(AT_EXECFN), own_path) == NULL)
    own_path[0] = 0;
}

/* Otherwise a program that looks for itself would find the linker. */
ssize_t readlink(const char *path, char *buffer, size_t room) {
  if (strcmp(path, "/proc/self/exe") != 0 || own_path[0] == 0)
    return readlinkat(AT_FDCWD, path, buffer, room);
  size_t length = strnlen(own_path, room);
  memcpy(buffer, own_path, length);
  return length;
}

static bool is_linked_dynamically(const char *path) {
  int file = open(path, O_RDONLY | O_CLOEXEC);
  Elf64_Ehdr header;
  Elf64_Phdr segment;
  bool found = false;
  if (read(file, &header, sizeof header) == sizeof header && !memcmp(&header, ELFMAG, SELFMAG))
    for (int index = 0; index < header.e_phnum && !found; ++index)
      found = pread(file, &segment, sizeof segment, header.e_phoff + index * sizeof segment) > 0 &&
              segment.p_type == PT_INTERP;
  close(file);
  return found;
}

/* Allocates nothing, since it may run between a fork and an exec. */
static bool find(const char *name, bool on_path, char *path) {
  const char *folders = getenv("PATH");
  snprintf(path, PATH_MAX, "%s", name);
  while (on_path && !strchr(name, '/') && folders && *folders) {
    int length = strcspn(folders, ":");
    snprintf(path, PATH_MAX, "%.*s/%s", length, folders, name);
    if (access(path, X_OK) == 0)
      break;
    folders += length + (folders[length] == ':');
  }
  return strchr(path, '/') && access(path, X_OK) == 0 && is_linked_dynamically(path);
}

static size_t count(char *const *words) { return *words ? 1 + count(words + 1) : 0; }

/* Returns the linker's arguments, in `room`, or NULL if the program is to start as it is. */
static char **through_linker(const char *name, bool on_path, char *const *words, char *path,
                             char **room) {
  char *added[ADDED_WORDS] = {getenv("MGPU_TEST_LINKER"),
                              "--library-path", getenv("MGPU_TEST_LINKER_PATH"),
                              "--preload",      getenv("MGPU_TEST_LINKER_PRELOAD"),
                              "--argv0",        words[0],
                              path};
  if (!added[0] || !added[2] || !added[4] || !words[0] || !find(name, on_path, path))
    return NULL;
  memcpy(room, added, sizeof added);
  memcpy(room + ADDED_WORDS, words + 1, count(words) * sizeof *words);
  return room;
}

static int replace(const char *name, bool on_path, char *const *words, char *const *variables) {
  char path[PATH_MAX], *room[ADDED_WORDS + count(words)];
  char **linker = through_linker(name, on_path, words, path, room);
  __typeof__(execve) *real = dlsym(RTLD_NEXT, on_path ? "execvpe" : "execve");
  return real(linker ? linker[0] : name, linker ? linker : words, variables);
}

int execve(const char *path, char *const words[], char *const variables[]) {
  return replace(path, false, words, variables);
}

int execv(const char *path, char *const words[]) { return replace(path, false, words, environ); }

int execvp(const char *name, char *const words[]) { return replace(name, true, words, environ); }

int posix_spawnp(pid_t *child, const char *name, const posix_spawn_file_actions_t *actions,
                 const posix_spawnattr_t *attributes, char *const words[],
                 char *const variables[]) {
  char path[PATH_MAX], *room[ADDED_WORDS + count(words)];
  char **linker = through_linker(name, true, words, path, room);
  __typeof__(posix_spawnp) *real = dlsym(RTLD_NEXT, "posix_spawnp");
  return real(child, linker ? linker[0] : name, actions, attributes, linker ? linker : words,
              variables);
}
