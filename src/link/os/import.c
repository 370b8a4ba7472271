/* An import's address is in a slot of the object's global offset table, which a relocation names. */
#include "link/os/import.h"

#include <link.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#if UINTPTR_MAX > UINT32_MAX
#define SYMBOL_OF_RELOCATION ELF64_R_SYM
#else
#define SYMBOL_OF_RELOCATION ELF32_R_SYM
#endif

typedef struct {
    uintptr_t address;
    const char *name;
    void *replacement;
    bool is_done;
} redirection_t;

typedef struct {
    uintptr_t base;
    const ElfW(Dyn) * dynamic;
    uintptr_t read_only_start; /* the pages that the loader protected once it had relocated them */
    uintptr_t read_only_end;
} object_t;

static void *pointer_to(uintptr_t address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): ELF gives addresses as numbers. */
}

static uintptr_t page_of(uintptr_t address)
{
    return address - address % (uintptr_t)getpagesize();
}

static uintptr_t dynamic_value(const object_t *self, long tag)
{
    for (const ElfW(Dyn) *entry = self->dynamic; entry->d_tag != DT_NULL; entry++)
        if (entry->d_tag == tag)
            return entry->d_un.d_val;
    return 0;
}

/* glibc adds the object's base to these addresses as it loads, and musl does not. */
static const void *dynamic_table(const object_t *self, long tag)
{
    uintptr_t address = dynamic_value(self, tag);
    return pointer_to(address < self->base ? self->base + address : address);
}

static bool write_slot(const object_t *self, uintptr_t slot, void *value)
{
    void *page = pointer_to(page_of(slot));
    bool is_read_only = slot >= self->read_only_start && slot < self->read_only_end;
    if (is_read_only && mprotect(page, 1, PROT_READ | PROT_WRITE) != 0)
        return false;
    __atomic_store_n((void **)pointer_to(slot), value, __ATOMIC_RELEASE);
    if (is_read_only)
        mprotect(page, 1, PROT_READ);
    return true;
}

/* A relocation with an addend starts with the fields of one without. */
static void redirect_in_table(const object_t *self, long table_tag, long size_tag, bool has_addends,
                              redirection_t *wanted)
{
    const ElfW(Sym) *symbols = dynamic_table(self, DT_SYMTAB);
    const char *names = dynamic_table(self, DT_STRTAB);
    const char *table = dynamic_table(self, table_tag);
    size_t size = dynamic_value(self, size_tag);
    for (size_t at = 0; at < size; at += has_addends ? sizeof(ElfW(Rela)) : sizeof(ElfW(Rel))) {
        const ElfW(Rel) *relocation = (const void *)(table + at);
        if (strcmp(names + symbols[SYMBOL_OF_RELOCATION(relocation->r_info)].st_name, wanted->name) == 0)
            wanted->is_done |= write_slot(self, self->base + relocation->r_offset, wanted->replacement);
    }
}

static int visit_object(struct dl_phdr_info *info, size_t info_size __attribute__((unused)), void *redirection)
{
    redirection_t *wanted = redirection;
    object_t object = {.base = info->dlpi_addr};
    bool holds_address = false;
    for (const ElfW(Phdr) *segment = info->dlpi_phdr; segment < info->dlpi_phdr + info->dlpi_phnum; segment++) {
        uintptr_t start = object.base + segment->p_vaddr;
        if (segment->p_type == PT_LOAD) {
            holds_address |= wanted->address - start < segment->p_memsz;
        } else if (segment->p_type == PT_DYNAMIC) {
            object.dynamic = pointer_to(start);
        } else if (segment->p_type == PT_GNU_RELRO) {
            object.read_only_start = page_of(start);
            object.read_only_end = page_of(start + segment->p_memsz);
        }
    }
    if (holds_address && object.dynamic) {
        redirect_in_table(&object, DT_JMPREL, DT_PLTRELSZ, dynamic_value(&object, DT_PLTREL) == DT_RELA, wanted);
        /* Code that was compiled with -fno-plt has its imports here. */
        redirect_in_table(&object, DT_RELA, DT_RELASZ, true, wanted);
        redirect_in_table(&object, DT_REL, DT_RELSZ, false, wanted);
    }
    return holds_address;
}

bool import_redirect(const void *address, const char *name, void *replacement)
{
    redirection_t redirection = {(uintptr_t)address, name, replacement, false};
    dl_iterate_phdr(visit_object, &redirection);
    return redirection.is_done;
}
