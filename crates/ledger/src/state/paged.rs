//! A list that knows which of its pages have changed.
//!
//! A checkpoint stores whole pages: one stored key for each balance or hold would cost more than
//! the operation that changed it. Pages also let the list grow without moving what it holds.

use serde::Serialize;
use serde::de::DeserializeOwned;

const PAGE_ITEMS: usize = 128;

pub(crate) struct Paged<T> {
    pages: Vec<Page<T>>,
}

struct Page<T> {
    items: Vec<T>,
    changed: bool,
}

impl<T> Default for Paged<T> {
    fn default() -> Self {
        Self { pages: Vec::new() }
    }
}

impl<T> Paged<T> {
    pub fn len(&self) -> u32 {
        let count = |last: &Page<T>| (self.pages.len() - 1) * PAGE_ITEMS + last.items.len();
        self.pages.last().map_or(0, count) as u32
    }

    #[inline]
    pub fn get(&self, index: u32) -> &T {
        &self.pages[index as usize / PAGE_ITEMS].items[index as usize % PAGE_ITEMS]
    }

    #[inline]
    pub fn get_mut(&mut self, index: u32) -> &mut T {
        let page = &mut self.pages[index as usize / PAGE_ITEMS];
        page.changed = true;
        &mut page.items[index as usize % PAGE_ITEMS]
    }

    /// For changing only what is not stored.
    pub fn get_derived(&mut self, index: u32) -> &mut T {
        &mut self.pages[index as usize / PAGE_ITEMS].items[index as usize % PAGE_ITEMS]
    }

    pub fn push(&mut self, item: T) -> u32 {
        let index = self.len();
        assert!(index < 1 << 30, "a ledger holds fewer than 2^30 names, balances and holds");
        if (index as usize).is_multiple_of(PAGE_ITEMS) {
            self.pages.push(Page { items: Vec::with_capacity(PAGE_ITEMS), changed: true });
        }
        let page = &mut self.pages[index as usize / PAGE_ITEMS];
        page.items.push(item);
        page.changed = true;
        index
    }

    /// Visits the number and bytes of each page that changed since the last call.
    pub fn save(&mut self, mut visit: impl FnMut(u32, Vec<u8>))
    where
        T: Serialize,
    {
        let mut size = 0;
        for (number, page) in (0..).zip(&mut self.pages) {
            if std::mem::take(&mut page.changed) {
                let mut bytes = Vec::with_capacity(size + size / 8);
                model::encode(&page.items, &mut bytes);
                size = bytes.len();
                visit(number, bytes);
            }
        }
    }

    /// The number and bytes of every page.
    pub fn all_pages(&self) -> impl Iterator<Item = (u32, Vec<u8>)>
    where
        T: Serialize,
    {
        (0..).zip(&self.pages).map(|(number, page)| {
            let mut bytes = Vec::new();
            model::encode(&page.items, &mut bytes);
            (number, bytes)
        })
    }

    /// Takes back a saved page. `None` if it does not decode or is not the next one.
    pub fn load(&mut self, number: u32, bytes: &[u8]) -> Option<()>
    where
        T: DeserializeOwned,
    {
        let items: Vec<T> = postcard::from_bytes(bytes).ok()?;
        let is_next = self.len() as usize == number as usize * PAGE_ITEMS;
        (is_next && (1..=PAGE_ITEMS).contains(&items.len()))
            .then(|| self.pages.push(Page { items, changed: false }))
    }
}
