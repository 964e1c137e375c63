//! At most one value of each type, for subsystems whose types this crate does not know.

use std::any::{Any, TypeId};

#[derive(Default)]
pub(crate) struct TypeMap(Vec<(TypeId, Box<dyn Any + Send>)>);

impl TypeMap {
    #[inline]
    pub fn get<T: Any>(&self) -> Option<&T> {
        self.0.iter().find(|(of_type, _)| *of_type == TypeId::of::<T>())?.1.downcast_ref()
    }

    #[inline]
    pub fn get_or_default<T: Any + Default + Send>(&mut self) -> &mut T {
        let place = self.0.iter().position(|(of_type, _)| *of_type == TypeId::of::<T>()).unwrap_or_else(|| {
            self.0.push((TypeId::of::<T>(), Box::new(T::default())));
            self.0.len() - 1
        });
        self.0[place].1.downcast_mut().expect("each value is filed under its own type")
    }
}
